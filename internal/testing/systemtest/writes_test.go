package systemtest

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// writes has one call of each kind that the retry policy tells apart.
var writes = map[string]func(context.Context, *ptaas.Client) error{
	"POST": func(ctx context.Context, c *ptaas.Client) error { return errOf(c.Assets.Create(ctx, assetParams)) },
	"POST with no body": func(ctx context.Context, c *ptaas.Client) error {
		return errOf(c.Pentests.Duplicate(ctx, "pt_1"))
	},
	"POST of a file": func(ctx context.Context, c *ptaas.Client) error {
		return c.Assets.UploadLogo(ctx, "as_1", "a.gif", strings.NewReader("GIF89a"))
	},
	"PUT": func(ctx context.Context, c *ptaas.Client) error {
		return errOf(c.Assets.Update(ctx, "as_1", assetParams))
	},
	"PATCH": func(ctx context.Context, c *ptaas.Client) error {
		return errOf(c.Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{Name: "x"}))
	},
	"DELETE": func(ctx context.Context, c *ptaas.Client) error { return c.Assets.Delete(ctx, "as_1") },
}

// after delays a response.
func after(delay time.Duration, respond http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		<-time.After(delay)
		respond(w, r)
	}
}

func TestTheRetryTableForWrites(t *testing.T) {
	t.Parallel()
	type outcome struct {
		attempts int
		maybe    bool
		is       error // nil, with maybe false, is success
	}
	ok := reply(200, assetResponse)
	for name, tt := range map[string]struct {
		script       script
		want         outcome
		post, delete *outcome // where they differ
	}{
		"dropped":                 {script: script{dropConnection, ok}, want: outcome{attempts: 2}},
		"502 and 503":             {script: script{reply(502, ""), reply(503, ""), ok}, want: outcome{attempts: 3}},
		"429 and 509":             {script: script{reply(429, ""), reply(509, ""), ok}, want: outcome{attempts: 3}},
		"500":                     {script: script{reply(500, ""), ok}, want: outcome{attempts: 2}, post: &outcome{1, true, ptaas.ErrServer}},
		"504":                     {script: script{reply(504, ""), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"520":                     {script: script{reply(520, ""), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"524":                     {script: script{reply(524, ""), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"408 and 425":             {script: script{reply(408, ""), reply(425, ""), ok}, want: outcome{attempts: 3}},
		"our timeout":             {script: script{hang, ok}, want: outcome{1, true, context.DeadlineExceeded}, delete: &outcome{attempts: 2}},
		"502 after 5 s":           {script: script{after(5*time.Second, reply(502, "")), ok}, want: outcome{attempts: 2}},
		"502 after 6 s":           {script: script{after(6*time.Second, reply(502, "")), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"dropped after 6 s":       {script: script{after(6*time.Second, dropConnection), ok}, want: outcome{1, true, ptaas.ErrMaybeApplied}, delete: &outcome{attempts: 2}},
		"503 after 6 s":           {script: script{after(6*time.Second, reply(503, "")), ok}, want: outcome{attempts: 2}},
		"503 to the end":          {script: script{reply(503, "")}, want: outcome{5, true, ptaas.ErrServer}},
		"409 at first":            {script: script{reply(409, "")}, want: outcome{1, false, ptaas.ErrConflict}},
		"409 after a refusal":     {script: script{reply(509, ""), reply(409, "")}, want: outcome{2, false, ptaas.ErrConflict}},
		"422":                     {script: script{reply(422, "")}, want: outcome{1, false, ptaas.ErrUnprocessable}},
		"401 after a drop":        {script: script{dropConnection, reply(401, "")}, want: outcome{2, true, ptaas.ErrUnauthorized}},
		"limited for long":        {script: script{reply(429, "", "Retry-After", "999")}, want: outcome{1, false, ptaas.ErrRateLimited}},
		"a web page as 200":       {script: script{reply(200, "<html>Blocked</html>"), ok}, want: outcome{1, true, ptaas.ErrMaybeApplied}},
		"an error as 200":         {script: script{reply(200, `{"id":"e1","error":{"message":"no"}}`), ok}, want: outcome{1, true, ptaas.ErrMaybeApplied}},
		"404 at first":            {script: script{reply(404, "")}, want: outcome{1, false, ptaas.ErrNotFound}},
		"404 after a refusal":     {script: script{reply(429, ""), reply(404, "")}, want: outcome{2, false, ptaas.ErrNotFound}},
		"404 in JSON after a 503": {script: script{reply(503, ""), reply(404, ` [{"message":"no"}]`)}, want: outcome{2, true, ptaas.ErrNotFound}, delete: &outcome{attempts: 2}},
		"404 in text after a 503": {script: script{reply(503, ""), reply(404, "404 page not found")}, want: outcome{2, true, ptaas.ErrNotFound}},
		"404 in HTML after a 503": {script: script{reply(503, ""), reply(404, "<html>")}, want: outcome{2, true, ptaas.ErrGateway}},
		"a blank 404 after a 503": {script: script{reply(503, ""), reply(404, "")}, want: outcome{2, true, ptaas.ErrNotFound}},
		"Kong's 404 after a 503":  {script: script{reply(503, ""), reply(404, `{"message":"no Route matched"}`)}, want: outcome{2, true, ptaas.ErrNotFound}},
		"404 after a drop":        {script: script{dropConnection, reply(404, `{"error":{}}`)}, want: outcome{2, true, ptaas.ErrNotFound}, delete: &outcome{attempts: 2}},
	} {
		for kind, write := range writes {
			want := tt.want
			if tt.post != nil && strings.HasPrefix(kind, "POST") {
				want = *tt.post
			} else if tt.delete != nil && kind == "DELETE" {
				want = *tt.delete
			}
			bubble(t, name+"/"+kind, func(t *testing.T) {
				srv := serve(t, tt.script...)
				err := write(t.Context(), srv.Client())

				require.ErrorIs(t, err, want.is)
				assert.Equal(t, want.maybe, errors.Is(err, ptaas.ErrMaybeApplied), "%v", err)
				requests := srv.Requests()
				require.Len(t, requests, want.attempts)
				key := requests[0].Header.Get("Idempotency-Key")
				assert.Equal(t, kind == "DELETE", key == "")
				for _, r := range requests {
					assert.Equal(t, requests[0], r, "every attempt is the same, key and body too")
				}
				if maybe, ok := errors.AsType[*ptaas.MaybeAppliedError](err); ok {
					assert.Equal(t, key, maybe.IdempotencyKey)
					assert.Equal(t, strings.HasPrefix(kind, "POST"), maybe.ID == "")
				}
			})
		}
	}
}

func TestA409ForOurResend(t *testing.T) {
	t.Parallel()
	conflict, updated := reply(409, ""), reply(200, assetResponse)
	update := func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
		return errOf(c.Assets.Update(ctx, "as_1", assetParams, opts...))
	}
	for name, tt := range map[string]struct {
		script   script
		call     func(context.Context, *ptaas.Client, ...ptaas.CallOption) error
		attempts int    // the most that are allowed, or 0 for the default
		keys     string // a letter for each request, which stands for its key
		cause    error
	}{
		"has a PUT sent with a new key": {script: script{dropConnection, conflict, updated}, call: update, keys: "aab"},
		"has a PATCH sent with a new key": {
			script: script{reply(502, ""), conflict, reply(204, "")}, keys: "aab",
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return c.Findings.SetState(ctx, "vl_1", "check_fix", opts...)
			},
		},
		"changes the key after a 500":     {script: script{reply(500, ""), conflict, updated}, call: update, keys: "aab"},
		"changes the key only once":       {script: script{dropConnection, conflict}, call: update, keys: "aab", cause: ptaas.ErrConflict},
		"keeps the new key for its retry": {script: script{dropConnection, conflict, dropConnection, conflict}, call: update, keys: "aabb", cause: ptaas.ErrConflict},
		"leaves a later refusal unknown":  {script: script{dropConnection, conflict, reply(422, "")}, call: update, keys: "aab", cause: ptaas.ErrUnprocessable},
		"counts toward MaxAttempts":       {script: script{dropConnection, conflict, updated}, call: update, attempts: 2, keys: "aa", cause: ptaas.ErrConflict},
		"ends a POST": {
			script: script{dropConnection, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return errOf(c.Assets.Create(ctx, assetParams, opts...))
			},
		},
		"ends an update with the user's key": {
			script: script{dropConnection, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return update(ctx, c, append(opts, ptaas.WithIdempotencyKey("mine"))...)
			},
		},
		"ends a call of Do": {
			script: script{dropConnection, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return c.Do(ctx, http.MethodPatch, "/credits", assetParams, nil, opts...)
			},
		},
		"ends a DELETE": {
			script: script{dropConnection, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return c.Assets.Delete(ctx, "as_1", opts...)
			},
		},
	} {
		bubble(t, name, func(t *testing.T) {
			srv := serve(t, tt.script...)
			var resp ptaas.Response
			err := tt.call(t.Context(), srv.Client(ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: tt.attempts})), ptaas.WithResponse(&resp))

			require.ErrorIs(t, err, tt.cause)
			var keys, lastKey string
			letters := map[string]string{}
			for _, r := range srv.Requests() {
				lastKey = r.Header.Get("Idempotency-Key")
				letters[lastKey] = cmp.Or(letters[lastKey], string(rune('a'+len(letters))))
				keys += letters[lastKey]
				assert.Equal(t, srv.Requests()[0].Body, r.Body)
			}
			assert.Equal(t, tt.keys, keys)
			assert.Equal(t, lastKey, resp.IdempotencyKey)
			if err != nil {
				var maybe *ptaas.MaybeAppliedError
				require.ErrorAs(t, err, &maybe)
				assert.Equal(t, lastKey, maybe.IdempotencyKey)
			}
		})
	}
	bubble(t, "reports no key that was never sent", func(t *testing.T) {
		srv := serve(t, dropConnection, conflict)
		client := srv.Client(ptaas.WithTokenSource(func(context.Context) (string, error) {
			if len(srv.Lines()) == 2 {
				return "", errors.New("the vault is sealed")
			}
			return "t", nil
		}))
		var maybe *ptaas.MaybeAppliedError
		require.ErrorAs(t, update(t.Context(), client), &maybe)
		assert.Equal(t, srv.Requests()[1].Header.Get("Idempotency-Key"), maybe.IdempotencyKey)
	})
}

func TestNetHTTPNeverResendsAWrite(t *testing.T) {
	t.Parallel()
	for kind, write := range writes {
		bubble(t, kind+" on a reused connection", func(t *testing.T) {
			srv := serve(t, reply(200, assetResponse), dropConnection, reply(409, ""))
			client := srv.Client(noRetries)
			require.NoError(t, errOf(client.Assets.Get(t.Context(), "as_1")))

			require.ErrorIs(t, write(t.Context(), client), ptaas.ErrMaybeApplied)
			assert.Len(t, srv.Lines(), 2)
		})
	}
}

func TestAWriteThatGotNoConnection(t *testing.T) {
	t.Parallel()
	refused := errors.New("connection refused")
	dial := func(context.Context, string, string) (net.Conn, error) { return nil, refused }
	bubble(t, "did not arrive", func(t *testing.T) {
		client := serve(t).Client(ptaas.WithHTTPClient(&http.Client{Transport: &http.Transport{DialTLSContext: dial}}))
		var resp ptaas.Response
		_, err := client.Assets.Create(t.Context(), assetParams, ptaas.WithResponse(&resp))
		require.ErrorIs(t, err, refused)
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		assert.Equal(t, 5, resp.Attempts)
	})
	bubble(t, "may have, if the transport does not say", func(t *testing.T) {
		opaque := wiretest.Transport(func(*http.Request) (*http.Response, error) { return nil, refused })
		_, err := serve(t).Client(ptaas.WithHTTPClient(&http.Client{Transport: opaque})).Assets.Create(t.Context(), assetParams)
		require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
	})
	bubble(t, "did not, if the context had ended", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := serve(t).Client().Assets.Create(ctx, assetParams)
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
	})
}

func TestNoAttemptOutlivesItsKey(t *testing.T) {
	t.Parallel()
	patient := options{ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1000, MaxElapsed: time.Hour}), ptaas.WithTimeout(time.Hour)}
	for name, later := range map[string]http.HandlerFunc{"failing": reply(503, ""), "limited": reply(429, "", "Retry-After", "100"), "hanging": hang} {
		bubble(t, name, func(t *testing.T) {
			// The window opens with the first attempt that may have arrived, not with the call.
			srv := serve(t, reply(429, "", "Retry-After", "600"), dropConnection, later)
			start := time.Now()
			_, err := srv.Client(patient...).Assets.Create(t.Context(), assetParams)
			require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
			assert.Greater(t, time.Since(start), 600*time.Second+3*time.Minute)
			assert.LessOrEqual(t, time.Since(start), 600*time.Second+4*time.Minute+30*time.Second)
		})
	}
}

func TestASlowTokenSourceCannotOutliveTheKey(t *testing.T) {
	t.Parallel()
	bubble(t, "before a resend", func(t *testing.T) {
		srv := serve(t, dropConnection)
		client := srv.Client(ptaas.WithTokenSource(func(context.Context) (string, error) {
			<-time.After(time.Duration(len(srv.Lines())) * time.Hour)
			return "t", nil
		}))
		require.ErrorIs(t, errOf(client.Assets.Create(t.Context(), assetParams)), ptaas.ErrMaybeApplied)
		assert.Len(t, srv.Lines(), 1)
	})
}

func TestAResentDeleteSucceedsInDoToo(t *testing.T) {
	t.Parallel()
	bubble(t, "whatever the 404 says", func(t *testing.T) {
		var out struct{ ID string }
		require.NoError(t, serve(t, dropConnection, reply(404, `{"id":"e1","error":{}}`)).Client().Do(t.Context(), http.MethodDelete, "/x", nil, &out))
		assert.Zero(t, out)
	})
}

func TestAWriteReturnsTheObjectThatItsAnswerLacks(t *testing.T) {
	t.Parallel()
	const location = "https://elsewhere.test/v2/assets/as_1?x=1"
	for name, answer := range map[string]http.HandlerFunc{
		"only a Location": reply(201, "", "Location", location),
		"a cut body":      cutShort(201, assetResponse, "Location", location),
		"no id":           reply(201, `{"data":{"resource":{}}}`, "Location", "/assets/as_1/"),
	} {
		bubble(t, name, func(t *testing.T) {
			srv := serve(t, answer, reply(200, assetResponse))
			var resp ptaas.Response
			got, err := srv.Client().Assets.Create(t.Context(), assetParams, ptaas.WithResponse(&resp))
			require.NoError(t, err)
			assert.Equal(t, &ptaas.Asset{ID: "as_1", Title: "Shop"}, got)
			assert.Equal(t, []string{"POST /assets", "GET /assets/as_1"}, srv.Lines())
			assert.Equal(t, "api.test", srv.Requests()[1].Host)
			assert.Equal(t, 201, resp.StatusCode)
		})
	}
	bubble(t, "204", func(t *testing.T) {
		srv := serve(t, reply(204, ""), reply(200, `{"resource":{"id":"wb_1","name":"in","active":true}}`))
		got, err := srv.Client().Webhooks.Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Name: "in"})
		require.NoError(t, err)
		assert.Equal(t, &ptaas.Webhook{ID: "wb_1", Name: "in", Active: true}, got)
		assert.Equal(t, []string{"PATCH /webhooks/wb_1", "GET /webhooks/wb_1"}, srv.Lines())
	})
}

func TestAnAcceptedWriteWhoseObjectIsOutOfReach(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		script script
		id     string
		value  *ptaas.Pentest
	}{
		"nothing to go by":          {script: script{reply(201, "")}},
		"a cut body":                {script: script{cutShort(201, assetResponse)}},
		"a Location of no use":      {script: script{reply(201, "", "Location", "/pentests/pt_1/duplicate")}},
		"a fetch that fails":        {script: script{reply(201, "", "Location", "/pentests/pt_2"), reply(403, "")}, id: "pt_2"},
		"a field that is not right": {script: script{reply(201, `{"id":"pt_2","end_date":"never"}`)}, id: "pt_2", value: &ptaas.Pentest{ID: "pt_2"}},
	} {
		bubble(t, name, func(t *testing.T) {
			srv := serve(t, tt.script...)
			got, err := srv.Client().Pentests.Duplicate(t.Context(), "pt_1")
			var maybe *ptaas.MaybeAppliedError
			require.ErrorAs(t, err, &maybe)
			assert.Equal(t, tt.id, maybe.ID)
			assert.Equal(t, tt.value, got)
			assert.Equal(t, got != nil, errors.As(err, new(*ptaas.DecodeError)))
			assert.Len(t, srv.Lines(), len(tt.script))
		})
	}
}

func TestTokenRefresh(t *testing.T) {
	t.Parallel()
	fresh := reply(201, `{"id":"api_1","secret":"new-one"}`)
	for name, tt := range map[string]struct {
		script script
		secret ptaas.Secret
		maybe  bool
	}{
		"is resent after a refusal":  {script: script{reply(429, ""), fresh}, secret: "new-one"},
		"is not after a drop":        {script: script{dropConnection}, maybe: true},
		"is not after a 503":         {script: script{reply(503, "")}, maybe: true},
		"is not after a cut body":    {script: script{cutShort(201, `{"secret":"new-one","id":"api_1","name":"a long name"}`)}, maybe: true},
		"keeps a body that is whole": {script: script{cutShort(201, `{"secret":"new-one"}`+strings.Repeat(" ", 20))}, secret: "new-one"},
		"needs a body":               {script: script{reply(204, "")}, maybe: true},
		"needs a secret":             {script: script{reply(201, `{"id":"api_1"}`)}, maybe: true},
		"reads an envelope":          {script: script{reply(201, `{"resource":{"secret":"new-one"}}`)}, secret: "new-one"},
		"gives it beside bad fields": {script: script{reply(201, `{"expire_at":"never","secret":"new-one"}`)}, secret: "new-one"},
	} {
		bubble(t, name, func(t *testing.T) {
			srv := serve(t, tt.script...)
			client, err := v1.NewClient(srv.Options()...)
			require.NoError(t, err)

			token, err := client.Tokens.Refresh(t.Context(), "api_1", ptaas.WithIdempotencyKey("k"))

			assert.Len(t, srv.Lines(), len(tt.script))
			assert.NotContains(t, srv.Requests()[0].Header, "Idempotency-Key")
			assert.Equal(t, tt.maybe, err != nil)
			if tt.maybe {
				require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
				assert.NotContains(t, err.Error(), "new-one")
				assert.NotErrorAs(t, err, new(*ptaas.DecodeError))
			}
			if assert.Equal(t, tt.secret != "", token != nil) && token != nil {
				assert.Equal(t, tt.secret, token.Secret)
			}
		})
	}
}
