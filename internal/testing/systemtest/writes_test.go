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
	"POST": func(ctx context.Context, c *ptaas.Client) error {
		return wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams))
	},
	"POST with no body": func(ctx context.Context, c *ptaas.Client) error {
		return wiretest.ErrOf(c.Pentests.Duplicate(ctx, "pt_1"))
	},
	"POST of a file": func(ctx context.Context, c *ptaas.Client) error {
		return c.Assets.UploadLogo(ctx, "as_1", "a.gif", strings.NewReader("GIF89a"))
	},
	"PUT": func(ctx context.Context, c *ptaas.Client) error {
		return wiretest.ErrOf(c.Assets.Update(ctx, "as_1", wiretest.AssetParams))
	},
	"PATCH": func(ctx context.Context, c *ptaas.Client) error {
		return wiretest.ErrOf(c.Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{Name: "x"}))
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
	ok := wiretest.Reply(200, wiretest.AssetResponse)
	for name, tt := range map[string]struct {
		script       []http.HandlerFunc
		want         outcome
		post, delete *outcome // where they differ
	}{
		"dropped":                 {script: []http.HandlerFunc{wiretest.Drop, ok}, want: outcome{attempts: 2}},
		"502 and 503":             {script: []http.HandlerFunc{wiretest.Reply(502, ""), wiretest.Reply(503, ""), ok}, want: outcome{attempts: 3}},
		"429 and 509":             {script: []http.HandlerFunc{wiretest.Reply(429, ""), wiretest.Reply(509, ""), ok}, want: outcome{attempts: 3}},
		"500":                     {script: []http.HandlerFunc{wiretest.Reply(500, ""), ok}, want: outcome{attempts: 2}, post: &outcome{1, true, ptaas.ErrServer}},
		"504":                     {script: []http.HandlerFunc{wiretest.Reply(504, ""), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"520":                     {script: []http.HandlerFunc{wiretest.Reply(520, ""), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"524":                     {script: []http.HandlerFunc{wiretest.Reply(524, ""), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"408 and 425":             {script: []http.HandlerFunc{wiretest.Reply(408, ""), wiretest.Reply(425, ""), ok}, want: outcome{attempts: 3}},
		"our timeout":             {script: []http.HandlerFunc{wiretest.Hang, ok}, want: outcome{1, true, context.DeadlineExceeded}, delete: &outcome{attempts: 2}},
		"502 after 5 s":           {script: []http.HandlerFunc{after(5*time.Second, wiretest.Reply(502, "")), ok}, want: outcome{attempts: 2}},
		"502 after 6 s":           {script: []http.HandlerFunc{after(6*time.Second, wiretest.Reply(502, "")), ok}, want: outcome{1, true, ptaas.ErrServer}, delete: &outcome{attempts: 2}},
		"dropped after 6 s":       {script: []http.HandlerFunc{after(6*time.Second, wiretest.Drop), ok}, want: outcome{1, true, ptaas.ErrMaybeApplied}, delete: &outcome{attempts: 2}},
		"503 after 6 s":           {script: []http.HandlerFunc{after(6*time.Second, wiretest.Reply(503, "")), ok}, want: outcome{attempts: 2}},
		"503 to the end":          {script: []http.HandlerFunc{wiretest.Reply(503, "")}, want: outcome{5, true, ptaas.ErrServer}},
		"409 at first":            {script: []http.HandlerFunc{wiretest.Reply(409, "")}, want: outcome{1, false, ptaas.ErrConflict}},
		"409 after a refusal":     {script: []http.HandlerFunc{wiretest.Reply(509, ""), wiretest.Reply(409, "")}, want: outcome{2, false, ptaas.ErrConflict}},
		"422":                     {script: []http.HandlerFunc{wiretest.Reply(422, "")}, want: outcome{1, false, ptaas.ErrUnprocessable}},
		"401 after a drop":        {script: []http.HandlerFunc{wiretest.Drop, wiretest.Reply(401, "")}, want: outcome{2, true, ptaas.ErrUnauthorized}},
		"limited for long":        {script: []http.HandlerFunc{wiretest.Reply(429, "", "Retry-After", "999")}, want: outcome{1, false, ptaas.ErrRateLimited}},
		"a web page as 200":       {script: []http.HandlerFunc{wiretest.Reply(200, "<html>Blocked</html>"), ok}, want: outcome{1, true, ptaas.ErrMaybeApplied}},
		"an error as 200":         {script: []http.HandlerFunc{wiretest.Reply(200, `{"id":"e1","error":{"message":"no"}}`), ok}, want: outcome{1, true, ptaas.ErrMaybeApplied}},
		"404 at first":            {script: []http.HandlerFunc{wiretest.Reply(404, "")}, want: outcome{1, false, ptaas.ErrNotFound}},
		"404 after a refusal":     {script: []http.HandlerFunc{wiretest.Reply(429, ""), wiretest.Reply(404, "")}, want: outcome{2, false, ptaas.ErrNotFound}},
		"404 in JSON after a 503": {script: []http.HandlerFunc{wiretest.Reply(503, ""), wiretest.Reply(404, ` [{"message":"no"}]`)}, want: outcome{2, true, ptaas.ErrNotFound}, delete: &outcome{attempts: 2}},
		"404 in text after a 503": {script: []http.HandlerFunc{wiretest.Reply(503, ""), wiretest.Reply(404, "404 page not found")}, want: outcome{2, true, ptaas.ErrNotFound}},
		"404 in HTML after a 503": {script: []http.HandlerFunc{wiretest.Reply(503, ""), wiretest.Reply(404, "<html>")}, want: outcome{2, true, ptaas.ErrGateway}},
		"a blank 404 after a 503": {script: []http.HandlerFunc{wiretest.Reply(503, ""), wiretest.Reply(404, "")}, want: outcome{2, true, ptaas.ErrNotFound}},
		"Kong's 404 after a 503":  {script: []http.HandlerFunc{wiretest.Reply(503, ""), wiretest.Reply(404, `{"message":"no Route matched"}`)}, want: outcome{2, true, ptaas.ErrNotFound}},
		"404 after a drop":        {script: []http.HandlerFunc{wiretest.Drop, wiretest.Reply(404, `{"error":{}}`)}, want: outcome{2, true, ptaas.ErrNotFound}, delete: &outcome{attempts: 2}},
	} {
		for kind, write := range writes {
			want := tt.want
			if tt.post != nil && strings.HasPrefix(kind, "POST") {
				want = *tt.post
			} else if tt.delete != nil && kind == "DELETE" {
				want = *tt.delete
			}
			wiretest.Bubble(t, name+"/"+kind, func(t *testing.T) {
				srv := wiretest.New(t, tt.script...)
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
	conflict, updated := wiretest.Reply(409, ""), wiretest.Reply(200, wiretest.AssetResponse)
	update := func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
		return wiretest.ErrOf(c.Assets.Update(ctx, "as_1", wiretest.AssetParams, opts...))
	}
	for name, tt := range map[string]struct {
		script   []http.HandlerFunc
		call     func(context.Context, *ptaas.Client, ...ptaas.CallOption) error
		attempts int    // the most that are allowed, or 0 for the default
		keys     string // a letter for each request, which stands for its key
		cause    error
	}{
		"has a PUT sent with a new key": {script: []http.HandlerFunc{wiretest.Drop, conflict, updated}, call: update, keys: "aab"},
		"has a PATCH sent with a new key": {
			script: []http.HandlerFunc{wiretest.Reply(502, ""), conflict, wiretest.Reply(204, "")}, keys: "aab",
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return c.Findings.SetState(ctx, "vl_1", "check_fix", opts...)
			},
		},
		"changes the key after a 500":     {script: []http.HandlerFunc{wiretest.Reply(500, ""), conflict, updated}, call: update, keys: "aab"},
		"changes the key only once":       {script: []http.HandlerFunc{wiretest.Drop, conflict}, call: update, keys: "aab", cause: ptaas.ErrConflict},
		"keeps the new key for its retry": {script: []http.HandlerFunc{wiretest.Drop, conflict, wiretest.Drop, conflict}, call: update, keys: "aabb", cause: ptaas.ErrConflict},
		"leaves a later refusal unknown":  {script: []http.HandlerFunc{wiretest.Drop, conflict, wiretest.Reply(422, "")}, call: update, keys: "aab", cause: ptaas.ErrUnprocessable},
		"counts toward MaxAttempts":       {script: []http.HandlerFunc{wiretest.Drop, conflict, updated}, call: update, attempts: 2, keys: "aa", cause: ptaas.ErrConflict},
		"ends a POST": {
			script: []http.HandlerFunc{wiretest.Drop, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams, opts...))
			},
		},
		"ends an update with the user's key": {
			script: []http.HandlerFunc{wiretest.Drop, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return update(ctx, c, append(opts, ptaas.WithIdempotencyKey("mine"))...)
			},
		},
		"ends a call of Do": {
			script: []http.HandlerFunc{wiretest.Drop, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return c.Do(ctx, http.MethodPatch, "/credits", wiretest.AssetParams, nil, opts...)
			},
		},
		"ends a DELETE": {
			script: []http.HandlerFunc{wiretest.Drop, conflict, updated}, keys: "aa", cause: ptaas.ErrConflict,
			call: func(ctx context.Context, c *ptaas.Client, opts ...ptaas.CallOption) error {
				return c.Assets.Delete(ctx, "as_1", opts...)
			},
		},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, tt.script...)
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
	wiretest.Bubble(t, "reports no key that was never sent", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Drop, conflict)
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
		wiretest.Bubble(t, kind+" on a reused connection", func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse), wiretest.Drop, wiretest.Reply(409, ""))
			client := srv.Client(wiretest.NoRetries)
			require.NoError(t, wiretest.ErrOf(client.Assets.Get(t.Context(), "as_1")))

			require.ErrorIs(t, write(t.Context(), client), ptaas.ErrMaybeApplied)
			assert.Len(t, srv.Lines(), 2)
		})
	}
}

func TestAWriteThatGotNoConnection(t *testing.T) {
	t.Parallel()
	refused := errors.New("connection refused")
	dial := func(context.Context, string, string) (net.Conn, error) { return nil, refused }
	wiretest.Bubble(t, "did not arrive", func(t *testing.T) {
		client := wiretest.New(t).Client(ptaas.WithHTTPClient(&http.Client{Transport: &http.Transport{DialTLSContext: dial}}))
		var resp ptaas.Response
		_, err := client.Assets.Create(t.Context(), wiretest.AssetParams, ptaas.WithResponse(&resp))
		require.ErrorIs(t, err, refused)
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		assert.Equal(t, 5, resp.Attempts)
	})
	wiretest.Bubble(t, "may have, if the transport does not say", func(t *testing.T) {
		opaque := wiretest.Transport(func(*http.Request) (*http.Response, error) { return nil, refused })
		_, err := wiretest.New(t).Client(ptaas.WithHTTPClient(&http.Client{Transport: opaque})).Assets.Create(t.Context(), wiretest.AssetParams)
		require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
	})
	wiretest.Bubble(t, "did not, if the context had ended", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := wiretest.New(t).Client().Assets.Create(ctx, wiretest.AssetParams)
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
	})
}

func TestNoAttemptOutlivesItsKey(t *testing.T) {
	t.Parallel()
	patient := []ptaas.Option{ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1000, MaxElapsed: time.Hour}), ptaas.WithTimeout(time.Hour)}
	for name, later := range map[string]http.HandlerFunc{"failing": wiretest.Reply(503, ""), "limited": wiretest.Reply(429, "", "Retry-After", "100"), "hanging": wiretest.Hang} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			// The window opens with the first attempt that may have arrived, not with the call.
			srv := wiretest.New(t, wiretest.Reply(429, "", "Retry-After", "600"), wiretest.Drop, later)
			start := time.Now()
			_, err := srv.Client(patient...).Assets.Create(t.Context(), wiretest.AssetParams)
			require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
			assert.Greater(t, time.Since(start), 600*time.Second+3*time.Minute)
			assert.LessOrEqual(t, time.Since(start), 600*time.Second+4*time.Minute+30*time.Second)
		})
	}
}

func TestASlowTokenSourceCannotOutliveTheKey(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "before a resend", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Drop)
		client := srv.Client(ptaas.WithTokenSource(func(context.Context) (string, error) {
			<-time.After(time.Duration(len(srv.Lines())) * time.Hour)
			return "t", nil
		}))
		require.ErrorIs(t, wiretest.ErrOf(client.Assets.Create(t.Context(), wiretest.AssetParams)), ptaas.ErrMaybeApplied)
		assert.Len(t, srv.Lines(), 1)
	})
}

func TestAResentDeleteSucceedsInDoToo(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "whatever the 404 says", func(t *testing.T) {
		var out struct{ ID string }
		require.NoError(t, wiretest.New(t, wiretest.Drop, wiretest.Reply(404, `{"id":"e1","error":{}}`)).Client().Do(t.Context(), http.MethodDelete, "/x", nil, &out))
		assert.Zero(t, out)
	})
}

func TestAWriteReturnsTheObjectThatItsAnswerLacks(t *testing.T) {
	t.Parallel()
	const location = "https://elsewhere.test/v2/assets/as_1?x=1"
	for name, answer := range map[string]http.HandlerFunc{
		"only a Location": wiretest.Reply(201, "", "Location", location),
		"a cut body":      wiretest.Cut(201, wiretest.AssetResponse, "Location", location),
		"no id":           wiretest.Reply(201, `{"data":{"resource":{}}}`, "Location", "/assets/as_1/"),
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, answer, wiretest.Reply(200, wiretest.AssetResponse))
			var resp ptaas.Response
			got, err := srv.Client().Assets.Create(t.Context(), wiretest.AssetParams, ptaas.WithResponse(&resp))
			require.NoError(t, err)
			assert.Equal(t, &ptaas.Asset{ID: "as_1", Title: "Shop"}, got)
			assert.Equal(t, []string{"POST /assets", "GET /assets/as_1"}, srv.Lines())
			assert.Equal(t, "api.test", srv.Requests()[1].Host)
			assert.Equal(t, 201, resp.StatusCode)
		})
	}
	wiretest.Bubble(t, "204", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Reply(204, ""), wiretest.Reply(200, `{"resource":{"id":"wb_1","name":"in","active":true}}`))
		got, err := srv.Client().Webhooks.Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Name: "in"})
		require.NoError(t, err)
		assert.Equal(t, &ptaas.Webhook{ID: "wb_1", Name: "in", Active: true}, got)
		assert.Equal(t, []string{"PATCH /webhooks/wb_1", "GET /webhooks/wb_1"}, srv.Lines())
	})
}

func TestAnAcceptedWriteWhoseObjectIsOutOfReach(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		script []http.HandlerFunc
		id     string
		value  *ptaas.Pentest
	}{
		"nothing to go by":          {script: []http.HandlerFunc{wiretest.Reply(201, "")}},
		"a cut body":                {script: []http.HandlerFunc{wiretest.Cut(201, wiretest.AssetResponse)}},
		"a Location of no use":      {script: []http.HandlerFunc{wiretest.Reply(201, "", "Location", "/pentests/pt_1/duplicate")}},
		"a fetch that fails":        {script: []http.HandlerFunc{wiretest.Reply(201, "", "Location", "/pentests/pt_2"), wiretest.Reply(403, "")}, id: "pt_2"},
		"a field that is not right": {script: []http.HandlerFunc{wiretest.Reply(201, `{"id":"pt_2","end_date":"never"}`)}, id: "pt_2", value: &ptaas.Pentest{ID: "pt_2"}},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, tt.script...)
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
	fresh := wiretest.Reply(201, `{"id":"api_1","secret":"new-one"}`)
	for name, tt := range map[string]struct {
		script []http.HandlerFunc
		secret ptaas.Secret
		maybe  bool
	}{
		"is resent after a refusal":  {script: []http.HandlerFunc{wiretest.Reply(429, ""), fresh}, secret: "new-one"},
		"is not after a drop":        {script: []http.HandlerFunc{wiretest.Drop}, maybe: true},
		"is not after a 503":         {script: []http.HandlerFunc{wiretest.Reply(503, "")}, maybe: true},
		"is not after a cut body":    {script: []http.HandlerFunc{wiretest.Cut(201, `{"secret":"new-one","id":"api_1","name":"a long name"}`)}, maybe: true},
		"keeps a body that is whole": {script: []http.HandlerFunc{wiretest.Cut(201, `{"secret":"new-one"}`+strings.Repeat(" ", 20))}, secret: "new-one"},
		"needs a body":               {script: []http.HandlerFunc{wiretest.Reply(204, "")}, maybe: true},
		"needs a secret":             {script: []http.HandlerFunc{wiretest.Reply(201, `{"id":"api_1"}`)}, maybe: true},
		"reads an envelope":          {script: []http.HandlerFunc{wiretest.Reply(201, `{"resource":{"secret":"new-one"}}`)}, secret: "new-one"},
		"gives it beside bad fields": {script: []http.HandlerFunc{wiretest.Reply(201, `{"expire_at":"never","secret":"new-one"}`)}, secret: "new-one"},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, tt.script...)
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
