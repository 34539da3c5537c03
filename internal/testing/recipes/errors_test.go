package recipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

// isVisible returns false with no error only if the service itself responds with 404.
func isVisible(ctx context.Context, client *ptaas.Client, id string) (bool, error) {
	_, err := client.Findings.Get(ctx, id, nil)
	if errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway) {
		return false, nil
	}
	return err == nil, err
}

func logFailure(err error) {
	if apiErr, ok := errors.AsType[*ptaas.APIError](err); ok {
		slog.Error("the request failed", "status", apiErr.StatusCode, "message", apiErr.Message, "request", apiErr.RequestID)
		return
	}
	slog.Error("the call failed", "error", err)
}

// shouldRetry tells a job queue whether to run a failed job again. The job must be safe to repeat.
func shouldRetry(err error) bool {
	if errors.Is(err, ptaas.ErrMaybeApplied) || errors.Is(err, ptaas.ErrGateway) || errors.Is(err, ptaas.ErrRateLimited) {
		return true
	}
	if errors.Is(err, ptaas.ErrInvalid) {
		return false // The SDK found a mistake in the call.
	}
	if apiErr, ok := errors.AsType[*ptaas.APIError](err); ok {
		return apiErr.StatusCode >= 500 // After a 4xx, someone has to fix the request or the token first.
	}
	return err != nil // It is probably the network. Limit the number of retries, in case it is not.
}

// createAsset returns the id of the new asset.
func createAsset(ctx context.Context, client *ptaas.Client, params ptaas.AssetParams) (string, error) {
	asset, err := client.Assets.Create(ctx, params)
	if maybe, ok := errors.AsType[*ptaas.MaybeAppliedError](err); ok {
		if maybe.ID != "" {
			return maybe.ID, nil // The asset was created, and only reading the response failed.
		}
		return "", fmt.Errorf("look for the asset %q before you create it again: %w", params.Title, err)
	}
	if err != nil {
		return "", err // Nothing was created.
	}
	return asset.ID, nil
}

// duplicateOnce makes one draft for each quarter, even if the job is started twice within five minutes.
func duplicateOnce(ctx context.Context, client *ptaas.Client, pentestID, quarter string) error {
	key := ptaas.DeriveIdempotencyKey("duplicate", pentestID, quarter)
	_, err := client.Pentests.Duplicate(ctx, pentestID, ptaas.WithIdempotencyKey(key))
	if errors.Is(err, ptaas.ErrConflict) && !errors.Is(err, ptaas.ErrMaybeApplied) {
		return nil // An earlier run has already used this key.
	}
	return err
}

func titles(ctx context.Context, client *ptaas.Client) ([]string, error) {
	var all []string
	for finding, err := range client.Findings.List(nil).All(ctx) {
		if _, ok := errors.AsType[*ptaas.DecodeError](err); ok {
			log.Print(err) // Only the fields that the error names are missing from the finding.
		} else if err != nil {
			return nil, err
		}
		all = append(all, finding.Title)
	}
	return all, nil
}

func TestIsVisible(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Bare(200, wiretest.FindingJSON), wiretest.Reply(404, wiretest.NotFoundJSON), wiretest.Reply(404, "no route")).Client()
	for _, want := range []struct {
		exists bool
		err    error
	}{{true, nil}, {false, nil}, {false, ptaas.ErrGateway}} {
		got, err := isVisible(t.Context(), client, "vl_1")
		require.ErrorIs(t, err, want.err)
		assert.Equal(t, want.exists, got)
	}
}

func TestLogFailure(t *testing.T) {
	logged := wiretest.DefaultLog(t)
	client := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"no","request_id":"r1"}}`)).Client()
	logFailure(client.Assets.Delete(t.Context(), "as_1"))
	logFailure(io.EOF)
	assert.Regexp(t, `(?s)status=422 message=no request=r1.*error=EOF`, logged())
}

func TestShouldRetry(t *testing.T) {
	t.Parallel()
	errorOf := func(status int, body, id string) error {
		return wiretest.New(t, wiretest.Reply(status, body)).Client(wiretest.NoRetries).Assets.Delete(t.Context(), id)
	}
	assert.True(t, shouldRetry(errorOf(503, wiretest.NotFoundJSON, "as_1")))
	assert.True(t, shouldRetry(errorOf(404, "no route", "as_1")))
	assert.True(t, shouldRetry(errorOf(429, wiretest.NotFoundJSON, "as_1")))
	for _, status := range []int{400, 401, 403, 404, 413, 422} {
		assert.False(t, shouldRetry(errorOf(status, wiretest.NotFoundJSON, "as_1")), status)
	}
	assert.False(t, shouldRetry(errorOf(204, "", "")))
	assert.False(t, shouldRetry(errorOf(204, "", "as_1")))
}

func TestCreateAsset(t *testing.T) {
	t.Parallel()
	create := func(script ...http.HandlerFunc) (string, error) {
		return createAsset(t.Context(), wiretest.New(t, script...).Client(wiretest.NoRetries), wiretest.AssetParams)
	}
	for _, first := range []http.HandlerFunc{wiretest.Wrapped(201, wiretest.AssetJSON), wiretest.Reply(201, "", "Location", "/assets/as_1")} {
		id, err := create(first, wiretest.Reply(503, ""))
		require.NoError(t, err)
		assert.Equal(t, "as_1", id)
	}
	require.ErrorContains(t, wiretest.ErrOf(create(wiretest.Reply(504, ""))), "look for the asset")
	require.NotErrorIs(t, wiretest.ErrOf(create(wiretest.Reply(422, ""))), ptaas.ErrMaybeApplied)
}

func TestDuplicateOnce(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	id := srv.AddPentest(ptaas.Pentest{}).ID
	for _, quarter := range []string{"Q1", "Q1", "Q2"} {
		require.NoError(t, duplicateOnce(t.Context(), srv.Client(), id, quarter))
	}
	pentests, err := srv.Inspect().Pentests.List(nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Len(t, pentests, 3)
}

func TestTitles(t *testing.T) {
	logged := wiretest.DefaultLog(t)
	page := wiretest.PageOf("", `{"id":"a","title":"A","impact":{}}`, `{"id":"b","title":"B"}`)
	client := wiretest.New(t, wiretest.Reply(200, page), wiretest.Reply(403, "")).Client()
	got, err := titles(t.Context(), client)
	require.NoError(t, err)
	assert.Equal(t, []string{"A", "B"}, got)
	assert.Contains(t, logged(), "impact")
	require.ErrorIs(t, wiretest.ErrOf(titles(t.Context(), client)), ptaas.ErrForbidden)
}
