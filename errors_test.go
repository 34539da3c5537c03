package ptaas_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestEachStatusMatchesOneSentinel(t *testing.T) {
	t.Parallel()
	byStatus := map[int]error{
		400: ptaas.ErrBadRequest, 401: ptaas.ErrUnauthorized, 403: ptaas.ErrForbidden, 404: ptaas.ErrNotFound, 409: ptaas.ErrConflict,
		410: ptaas.ErrGone, 422: ptaas.ErrUnprocessable, 429: ptaas.ErrRateLimited, 509: ptaas.ErrRateLimited,
		500: ptaas.ErrServer, 503: ptaas.ErrServer, 599: ptaas.ErrServer, 405: nil, 418: nil, 301: nil,
	}
	for status, want := range byStatus {
		_, err := wiretest.New(t, wiretest.Reply(status, "")).Client(wiretest.NoRetries).Assets.Get(t.Context(), "as_1")
		var apiErr *ptaas.APIError
		require.ErrorAs(t, err, &apiErr)
		assert.Equal(t, status, apiErr.StatusCode)
		for _, sentinel := range byStatus {
			assert.Equal(t, sentinel != nil && errors.Is(sentinel, want), errors.Is(err, sentinel), "%d and %v", status, sentinel)
		}
	}
}

func TestErrGateway(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		body      string
		isGateway bool
	}{
		"XML":                   {"<Error>no route</Error>", true},
		"text":                  {"404 page not found", true},
		"text that gets masked": {"the-api-token is unknown", true},
		"text past the cut":     {strings.Repeat(" ", 5000) + "no route", true},
		"an object":             {` {"error":{}}`, false},
		"an array after a mark": {"\ufeff[{\"message\":\"taken\"}]", false},
		"nothing":               {"\r\n", true},
		"Kong's JSON":           {`{"message":"no Route matched"}`, true},
		"an error that is text": {`{"error":"Not Found"}`, true},
		"an error that is null": {`{"error":null}`, true},
		"an empty array":        {`[]`, true},
		"an array of text":      {`["Not Found"]`, true},
		"an array of null":      {`[null]`, true},
	} {
		for status, sentinel := range map[int]error{404: ptaas.ErrNotFound, 502: ptaas.ErrServer} {
			t.Run(fmt.Sprint(name, " as ", status), func(t *testing.T) {
				_, err := wiretest.New(t, wiretest.Reply(status, tt.body)).Client(wiretest.NoRetries).Assets.Get(t.Context(), "as_1")
				require.ErrorIs(t, err, sentinel)
				assert.Equal(t, tt.isGateway, errors.Is(err, ptaas.ErrGateway))
			})
		}
	}
	t.Run("a file store", func(t *testing.T) {
		asset := &ptaas.Asset{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: "https://f.test/1"}}}
		err := wiretest.New(t, wiretest.Reply(404, "no such file")).Client().Assets.DownloadAttachment(t.Context(), asset, "at_1", io.Discard)
		require.ErrorIs(t, err, ptaas.ErrNotFound)
		require.NotErrorIs(t, err, ptaas.ErrGateway)
	})
}

func TestAWebPageSaysNothingAboutTheObject(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"<html>nginx</html>", "\ufeff\r\n<!DOCTYPE html><title>Blocked</title>", "<h1>Not Found</h1>"} {
		for status, sentinel := range map[int]error{403: ptaas.ErrForbidden, 404: ptaas.ErrNotFound} {
			client := wiretest.New(t, wiretest.Reply(status, page)).Client(wiretest.NoRetries)
			_, err := client.Assets.Get(t.Context(), "as_1")
			require.ErrorIs(t, err, ptaas.ErrGateway)
			require.NotErrorIs(t, err, sentinel)

			asset := &ptaas.Asset{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: "https://f.test/1"}}}
			err = client.Assets.DownloadAttachment(t.Context(), asset, "at_1", io.Discard)
			require.ErrorIs(t, err, ptaas.ErrGateway)
			require.NotErrorIs(t, err, sentinel)
		}
		_, err := wiretest.New(t, wiretest.Reply(502, page)).Client(wiretest.NoRetries).Assets.Get(t.Context(), "as_1")
		require.ErrorIs(t, err, ptaas.ErrGateway)
		require.ErrorIs(t, err, ptaas.ErrServer)
	}
}

func TestARefusalSaysWhatToCheck(t *testing.T) {
	t.Parallel()
	const tokens, vendor = ": check the API token, the organization token and the region", ": check the vendor's name in the media type (PTAAS_VENDOR or WithVendor)"
	for want, response := range map[string]http.HandlerFunc{
		"401 Unauthorized" + tokens:              wiretest.Reply(401, ""),
		"401 Unauthorized: Not allowed" + tokens: wiretest.Reply(401, `{"message":"Not allowed"}`),
		"406 Not Acceptable" + vendor:            wiretest.Reply(406, ""),
	} {
		require.EqualError(t, wiretest.ErrOf(wiretest.New(t, response).Client().Assets.Get(t.Context(), "as_1")), "ptaas: GET /assets/as_1: "+want)
	}
}

func TestADecodeErrorHandlerLetsAPlainLoopGoOn(t *testing.T) {
	t.Parallel()
	const bad = `{"id":"vl_1","created_at":"soon","attachments":7}`
	list := wiretest.Reply(200, wiretest.PageOf("", bad, `{"id":"vl_2"}`))
	var fields []string // The race detector would see a call from another goroutine.
	client := wiretest.New(t, list, list, list, list, wiretest.Reply(201, bad)).Client(ptaas.WithDecodeErrorHandler(func(e *ptaas.DecodeError) {
		fields = append(fields, e.ID+" "+e.Field)
	}))

	ids, errs := wiretest.WalkIDs(t.Context(), client.Findings.List(nil))
	assert.Empty(t, errs)
	assert.Equal(t, []string{"vl_1", "vl_2"}, ids)
	require.NoError(t, wiretest.ErrOf(client.Findings.List(nil).Collect(t.Context())))
	require.NoError(t, wiretest.ErrOf(client.Findings.List(nil).Page(t.Context())))
	require.NoError(t, listmodel.NewTracker(0).Run(t.Context(), client))
	require.NoError(t, wiretest.ErrOf(client.Findings.Get(t.Context(), "vl_1", nil)))
	assert.Equal(t, slices.Repeat([]string{"vl_1 created_at", "vl_1 attachments"}, 5), fields)

	require.NoError(t, wiretest.ErrOf(client.Assets.Create(t.Context(), wiretest.AssetParams)))
	require.ErrorContains(t, client.Findings.DownloadAttachment(t.Context(), &ptaas.Finding{ID: "vl_1"}, "at_1", io.Discard), `cannot read "attachments"`)
}

func TestAnErrorShowsThePathThatWasSent(t *testing.T) {
	t.Parallel()
	prefixed := ptaas.WithBaseURL("https://api.test/v2/")
	_, err := wiretest.New(t, wiretest.Reply(404, "")).Client(prefixed).Assets.Get(t.Context(), "as_1")
	require.EqualError(t, err, "ptaas: GET /v2/assets/as_1: 404 Not Found")
	var refusal *ptaas.APIError
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, "/assets/as_1", refusal.Path)

	client := wiretest.New(t, wiretest.Reply(200, "<html>")).Client(prefixed)
	require.ErrorContains(t, wiretest.ErrOf(client.Assets.List(nil).Collect(t.Context())), "ptaas: GET /v2/assets: cannot read")
	require.ErrorContains(t, client.Assets.DownloadAttachment(t.Context(), nil, "at_1", io.Discard), `ptaas: GET attachment "at_1"`)
}

func TestAnErrorMatchesTheCauseOfItsContext(t *testing.T) {
	t.Parallel()
	cause := errors.New("shutting down")
	for name, call := range map[string]func(*testing.T, context.Context, func()) error{
		"in the body of a loop": func(t *testing.T, ctx context.Context, stop func()) (last error) {
			for _, last = range wiretest.New(t, wiretest.Page("", "a", "b")).Client().Assets.List(nil).All(ctx) {
				stop()
			}
			return last
		},
		"in an upload that is blocked": func(t *testing.T, ctx context.Context, stop func()) error {
			blocked, w := io.Pipe()
			defer w.Close()
			time.AfterFunc(time.Second, stop)
			return wiretest.ErrOf(wiretest.New(t, wiretest.Attached).Client().Assets.UploadAttachment(ctx, "as_1", "f", blocked))
		},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			err := call(t, ctx, func() { cancel(cause) })
			require.ErrorIs(t, err, cause)
			require.ErrorIs(t, err, context.Canceled)
		})
	}
}
