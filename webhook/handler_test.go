package webhook_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

const published = `{"id":"eve_1","action":"FINDING_PUBLISHED","details":null,"timestamp":"2024-03-01T10:00:00.384Z",
	"subject":{"id":"vl_1","type":"FINDING","associations":{"pentest_id":"pt_1","asset_id":"as_1"}}}`

// receiver records the events that reach the user's function, and then runs act.
type receiver struct {
	http.Handler
	events []*ptaas.Event
	act    func(context.Context) error
}

func newReceiver(t testing.TB, opts ...webhook.Option) *receiver {
	t.Helper()
	r := &receiver{act: func(context.Context) error { return nil }}
	var err error
	r.Handler, err = webhook.NewHandler(ptaas.Secret("hunter2"), func(ctx context.Context, e *ptaas.Event) error {
		r.events = append(r.events, e)
		return r.act(ctx)
	}, opts...)
	require.NoError(t, err)
	return r
}

func send(h http.Handler, method, secret string, body io.Reader) *httptest.ResponseRecorder {
	req := httptest.NewRequestWithContext(context.Background(), method, "/in", body)
	if secret != "" {
		req.Header.Set("X-Secret", secret)
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	return w
}

func (r *receiver) post(body string) int {
	return send(r, http.MethodPost, "hunter2", strings.NewReader(body)).Code
}

func TestEventsAreTyped(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	require.Equal(t, 204, r.post(published))
	assert.Equal(t, []*ptaas.Event{{
		ID: "eve_1", Action: ptaas.EventFindingPublished, Timestamp: time.Date(2024, 3, 1, 10, 0, 0, 384e6, time.UTC),
		Subject: ptaas.EventSubject{ID: "vl_1", Type: ptaas.SubjectTypeFinding, Associations: ptaas.EventAssociations{PentestID: "pt_1", AssetID: "as_1"}},
		Raw:     []byte(published),
	}}, r.events)

	for wire, want := range map[string]ptaas.EventAction{
		"PENTEST_CREATED": ptaas.EventPentestCreated, "PENTEST_STATE_UPDATED": ptaas.EventPentestStateUpdated,
		"FINDING_DELETED": ptaas.EventFindingDeleted, "FINDING_STATE_UPDATED": ptaas.EventFindingStateUpdated, "FINDING_UPDATED": ptaas.EventFindingUpdated,
		"ENGAGEMENT_FINDING_STATE_UPDATED": ptaas.EventEngagementFindingStateUpdated, "NEVER_SEEN": "NEVER_SEEN",
	} {
		r := newReceiver(t)
		body := `{"id":"e","action":"` + wire + `","details":{"a":1},"subject":{"associations":{"engagement_id":["scr_1"],"finding_id":"vl_1","tags":["a","b"]}}}`
		require.Equal(t, 204, r.post(body))
		assert.Equal(t, []*ptaas.Event{{
			ID: "e", Action: want, Details: []byte(`{"a":1}`), Subject: ptaas.EventSubject{Associations: ptaas.EventAssociations{EngagementID: "scr_1", FindingID: "vl_1"}},
			Raw: []byte(body),
		}}, r.events)
	}
}

func TestWhatNeverReachesTheFunction(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, webhook.WithMaxBodyBytes(1000))
	const test = `{"id":"eve_0","action":"TEST_EVENT","subject":{"id":"x","type":"TEST_EVENT"},"timestamp":"2024-03-01T10:00:00Z"}`
	for _, secret := range []string{"", "hunter", "hunter22", "HUNTER2"} {
		body := strings.NewReader(test)
		assert.Equal(t, 401, send(r, http.MethodPost, secret, body).Code)
		assert.Equal(t, len(test), body.Len(), "the body stays unread")
	}
	for _, body := range []string{"", "{", "null", "[]", "<html>", `{"id":"eve_1"}`, `{"action":"X"}`, `{"id":{},"action":"X"}`, published + "x"} {
		assert.Equal(t, 400, r.post(body), body)
	}
	assert.Equal(t, 413, r.post(published+strings.Repeat(" ", 1000)))
	assert.Equal(t, 204, r.post(test))
	refused := send(r, http.MethodGet, "hunter2", nil)
	assert.Equal(t, 405, refused.Code)
	assert.Equal(t, "POST", refused.Header().Get("Allow"))
	assert.Empty(t, r.events)
}

func TestAFailureAsksForRedelivery(t *testing.T) {
	t.Parallel()
	var logged bytes.Buffer
	r := newReceiver(t, webhook.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))

	r.act = func(context.Context) error { return errors.New("tracker is down") }
	failed := send(r, http.MethodPost, "hunter2", strings.NewReader(published))
	assert.Equal(t, 500, failed.Code)
	assert.NotContains(t, failed.Body.String(), "tracker")
	r.act = func(context.Context) error { panic("boom") }
	assert.Equal(t, 500, r.post(published))
	r.act = func(context.Context) error {
		assert.Equal(t, 503, r.post(published), "a redelivery during the call")
		return nil
	}
	assert.Equal(t, 204, r.post(published))
	assert.Equal(t, 204, r.post(published), "a redelivery after it")

	assert.Len(t, r.events, 3)
	assert.Contains(t, logged.String(), "tracker is down")
	assert.Contains(t, logged.String(), "panic: boom")
	assert.NotContains(t, logged.String()+fmt.Sprintf("%+v %#v", r.Handler, r.Handler), "hunter2")
}

func TestMemoryOfEventsIsBounded(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	event := func(n int) string { return fmt.Sprintf(`{"id":"%d","action":"X"}`, n) }
	for n := range 10_001 {
		r.post(event(n))
	}
	r.post(event(1))
	assert.Len(t, r.events, 10_001)
	r.post(event(0))
	assert.Len(t, r.events, 10_002)
}

func TestAnUnreadableFieldIsReportedNotRefused(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	var errs []error
	r.act = func(ctx context.Context) error {
		errs = append(errs, webhook.DecodeErr(ctx))
		return nil
	}
	require.Equal(t, 204, r.post(published))
	require.Equal(t, 204, r.post(`{"id":"eve_2","action":"X","subject":{"id":"vl_1","associations":{"asset_id":["a","b"],"pentest_id":"pt_1"}}}`))

	require.NoError(t, errs[0])
	var fault *ptaas.DecodeError
	require.ErrorAs(t, errs[1], &fault)
	assert.Equal(t, "subject.associations.asset_id", fault.Field)
	assert.Equal(t, ptaas.EventSubject{ID: "vl_1", Associations: ptaas.EventAssociations{PentestID: "pt_1"}}, r.events[1].Subject)
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	ignore := func(context.Context, *ptaas.Event) error { return nil }
	status := func(secret, given string, opts ...webhook.Option) int {
		h, err := webhook.NewHandler(secret, ignore, opts...)
		require.NoError(t, err)
		return send(h, http.MethodPost, given, strings.NewReader(published)).Code
	}
	assert.Equal(t, 204, status("old\n", "old", webhook.WithExtraSecrets("new")))
	assert.Equal(t, 204, status("old", "new", webhook.WithExtraSecrets("new")))
	assert.Equal(t, 401, status("old", "other", webhook.WithExtraSecrets("new")))
	assert.Equal(t, 204, status("", "", webhook.WithInsecureNoSecret()))
	assert.Equal(t, 401, status("set", "", webhook.WithInsecureNoSecret()))

	refusal := func(secret string, handle func(context.Context, *ptaas.Event) error, opts ...webhook.Option) error {
		_, err := webhook.NewHandler(secret, handle, opts...)
		return err
	}
	require.ErrorContains(t, refusal(" ", ignore), "the secret is empty")
	require.ErrorContains(t, refusal("s", ignore, webhook.WithExtraSecrets("")), "WithExtraSecrets")
	require.ErrorContains(t, refusal("s", ignore, webhook.WithMaxBodyBytes(0)), "WithMaxBodyBytes")
	require.ErrorContains(t, refusal("s", ignore, webhook.WithTimeout(0)), "WithTimeout")
	require.ErrorContains(t, refusal("s", nil), "the handler is nil")
}

func FuzzDelivery(f *testing.F) {
	f.Add(published)
	f.Add(`{"id":7,"action":"X","subject":[],"details":{"previous_state":"a","current_state":"b"},"timestamp":"x"}`)
	f.Fuzz(func(t *testing.T, body string) {
		r := newReceiver(t)
		status := r.post(body)
		require.Contains(t, []int{204, 400, 413}, status)
		for _, e := range r.events {
			from, to, ok := e.StateChange()
			assert.Equal(t, ok, from != "" && to != "")
			assert.Equal(t, 204, status)
			assert.NotEmpty(t, e.ID)
		}
	})
}

// post delivers an event over HTTP, and hangs up after ten seconds as a sender might.
func post(t *testing.T, client *http.Client) int {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://in.test", strings.NewReader(published))
	require.NoError(t, err)
	req.Header.Set("X-Secret", "hunter2")
	resp, err := client.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestASlowFunctionOutlivesItsSender(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newReceiver(t)
		r.act = func(ctx context.Context) error {
			select {
			case <-time.After(12 * time.Second):
			case <-ctx.Done():
			}
			return ctx.Err()
		}
		client := wiretest.New(t, r.ServeHTTP).HTTP
		assert.Zero(t, post(t, client))
		<-time.After(5 * time.Second)
		assert.Equal(t, 204, post(t, client))
		assert.Len(t, r.events, 1)
	})
}

func TestTheDefaultLog(t *testing.T) {
	logged := wiretest.DefaultLog(t)
	r := newReceiver(t)
	open, err := webhook.NewHandler("", func(context.Context, *ptaas.Event) error { return nil }, webhook.WithInsecureNoSecret())
	require.NoError(t, err)
	assert.Equal(t, 204, r.post(`{"id":"eve_0","action":"FINDING_PUBLISHED"}`))
	assert.Equal(t, 401, send(r, http.MethodPost, "guess", strings.NewReader(published)).Code)
	assert.Equal(t, 405, send(r, http.MethodGet, "", nil).Code)
	assert.Equal(t, 400, send(open, http.MethodPost, "", strings.NewReader("junk")).Code)
	assert.Equal(t, 204, send(open, http.MethodPost, "", strings.NewReader(`{"id":"e","action":"A","timestamp":"junk"}`)).Code)
	silenced := newReceiver(t, webhook.WithLogger(slog.New(slog.DiscardHandler)))
	silenced.act = func(context.Context) error { panic("boom") }
	assert.Equal(t, 500, silenced.post(published))
	assert.Empty(t, logged())

	r.act = func(context.Context) error { return errors.New("the tracker is down") }
	assert.Equal(t, 500, r.post(published))
	r.act = func(context.Context) error { panic("boom") }
	assert.Equal(t, 500, r.post(published))
	assert.Equal(t, 400, r.post("junk"))
	assert.Regexp(t, `ERROR.*eve_1.*the tracker is down.*\n.*ERROR.*panic: boom.*handler_test.go.*\n.*WARN.*status=400`, logged())
}

func TestASecretFromAFileMatches(t *testing.T) {
	t.Parallel()
	h, err := webhook.NewHandler("\ufeffold\r\n", func(context.Context, *ptaas.Event) error { return nil }, webhook.WithExtraSecrets("new\n"))
	require.NoError(t, err)
	for _, secret := range []string{"old", "new"} {
		assert.Equal(t, 204, send(h, http.MethodPost, secret, strings.NewReader(published)).Code)
	}
}

func TestTheFunctionHasATimeout(t *testing.T) {
	t.Parallel()
	for want, opt := range map[time.Duration]webhook.Option{5 * time.Minute: nil, time.Second: webhook.WithTimeout(time.Second)} {
		synctest.Test(t, func(t *testing.T) {
			r, start := newReceiver(t, opt), time.Now()
			r.act = func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			}
			assert.Equal(t, 500, r.post(published))
			assert.Equal(t, want, time.Since(start))
		})
	}
}

func TestAnEventWhoseSubjectIsGoneIsDropped(t *testing.T) {
	t.Parallel()
	const own = `{"error":{"message":"no"}}`
	fetchError := func(t *testing.T, status int, body string) error {
		_, err := wiretest.New(t, wiretest.Reply(status, body)).Client(wiretest.NoRetries).Findings.Get(t.Context(), "vl_1", nil)
		return fmt.Errorf("fetching: %w", err)
	}
	for name, tt := range map[string]struct {
		action string
		age    time.Duration
		status int
		body   string
		also   error
		want   int
	}{
		"a deletion, at once":            {action: "FINDING_DELETED", status: 404, body: own, want: 204},
		"a comment's deletion":           {action: "FINDING_COMMENT_DELETED", status: 403, body: own, want: 204},
		"another event, after a day":     {action: "FINDING_UPDATED", age: 24 * time.Hour, status: 404, body: own, want: 204},
		"but not sooner":                 {action: "FINDING_UPDATED", age: 23 * time.Hour, status: 404, body: own, want: 500},
		"nor for a gateway":              {action: "FINDING_DELETED", age: 30 * time.Hour, status: 404, want: 500},
		"nor for an outage":              {action: "FINDING_DELETED", age: 30 * time.Hour, status: 503, body: own, want: 500},
		"nor at once if more has failed": {action: "FINDING_DELETED", status: 404, body: own, also: errors.New("the tracker is down"), want: 500},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			var log bytes.Buffer
			r := newReceiver(t, webhook.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			err := fetchError(t, tt.status, tt.body)
			if tt.also != nil {
				err = errors.Join(err, tt.also)
			}
			r.act = func(context.Context) error { return err }
			event := fmt.Sprintf(`{"id":"eve_1","action":%q,"timestamp":%q}`, tt.action, time.Now().Add(-tt.age).Format(time.RFC3339))
			assert.Equal(t, tt.want, r.post(event))
			assert.Equal(t, tt.want == 204, strings.Contains(log.String(), "dropped an event"))
		})
	}
	wiretest.Bubble(t, "after a day, wherever the 404 is among several errors", func(t *testing.T) {
		r := newReceiver(t, webhook.WithLogger(slog.New(slog.DiscardHandler)))
		r.act = func(context.Context) error { return errors.Join(fetchError(t, 503, own), fetchError(t, 404, own)) }
		assert.Equal(t, 204, r.post(`{"id":"eve_1","action":"FINDING_UPDATED","timestamp":"1999-01-01T00:00:00Z"}`))
	})
	wiretest.Bubble(t, "nor for a file store", func(t *testing.T) {
		r := newReceiver(t, webhook.WithLogger(slog.New(slog.DiscardHandler)))
		owner := &ptaas.Finding{Attachments: wiretest.WantFinding.Attachments}
		client := wiretest.New(t, wiretest.Reply(403, "blocked by the egress policy")).Client()
		r.act = func(ctx context.Context) error {
			return client.Findings.DownloadAttachment(ctx, owner, "at_1", io.Discard)
		}
		assert.Equal(t, 500, r.post(`{"id":"eve_1","action":"FINDING_DELETED"}`))
	})
	wiretest.Bubble(t, "nor if its age is unknown", func(t *testing.T) {
		r := newReceiver(t, webhook.WithLogger(slog.New(slog.DiscardHandler)))
		r.act = func(context.Context) error { return fetchError(t, 404, own) }
		assert.Equal(t, 500, r.post(`{"id":"eve_1","action":"FINDING_UPDATED"}`))
	})
}

func TestTheObviousReceiverKeepsItsWebhook(t *testing.T) {
	logged := wiretest.DefaultLog(t)
	srv := ptaastest.NewServer(t)
	client := srv.Client()
	var handled []string
	receiver, err := webhook.NewHandler("s3", func(ctx context.Context, e *ptaas.Event) error {
		f, err := client.Findings.Get(ctx, e.Subject.ID, nil)
		if err == nil {
			handled = append(handled, f.ID)
		}
		return err
	})
	require.NoError(t, err)
	srv.Receive("https://in.test", receiver)
	hook, err := client.Webhooks.Create(t.Context(), ptaas.WebhookCreateParams{
		Name: "in", URL: "https://in.test", Secret: "s3", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingDeleted, ptaas.EventFindingUpdated},
	})
	require.NoError(t, err)

	for _, id := range []string{"late", "gone"} {
		srv.AddFinding(ptaas.Finding{ID: id})
		srv.Inject(ptaastest.Fault{Route: "GET /findings/" + id, Times: 8, Status: 404})
		srv.UpdateFinding(id, func(f *ptaas.Finding) { f.Title = "New" })
	}
	srv.DeleteFinding("gone")
	srv.Advance(72 * time.Hour)

	assert.Equal(t, []string{"late"}, handled, "a 404 that clears up loses nothing")
	assert.Equal(t, 2, strings.Count(logged(), "dropped an event"))
	hook, err = client.Webhooks.Get(t.Context(), hook.ID)
	require.NoError(t, err)
	assert.True(t, hook.Active)
}

func TestABadArgumentMatchesErrInvalid(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, wiretest.ErrOf(webhook.NewHandler("secret", nil)), ptaas.ErrInvalid)
	require.ErrorIs(t, wiretest.ErrOf(webhook.NewHandler("", func(context.Context, *ptaas.Event) error { return nil })), ptaas.ErrInvalid)
}
