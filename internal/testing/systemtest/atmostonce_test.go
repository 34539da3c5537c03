package systemtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// mishap is what befalls one attempt at a create.
type mishap struct {
	name      string
	applied   bool
	keyIsLost bool             // the service is still at work, or has dropped the key
	answer    http.HandlerFunc // nil for the proper answer
	cutsBody  bool
}

func (m mishap) GoString() string { return m.name }

var mishaps = []mishap{
	{name: "none", applied: true},
	{name: "dropped before", answer: wiretest.Drop},
	{name: "dropped after", applied: true, answer: wiretest.Drop},
	{name: "cut", applied: true, cutsBody: true},
	{name: "500 before", answer: wiretest.Reply(500, "")},
	{name: "500 after", applied: true, keyIsLost: true, answer: wiretest.Reply(500, "")},
	{name: "502 after", applied: true, answer: wiretest.Reply(502, "")},
	{name: "503", answer: wiretest.Reply(503, "")},
	{name: "504 after", applied: true, keyIsLost: true, answer: wiretest.Reply(504, "")},
	{name: "hangs after", applied: true, keyIsLost: true, answer: wiretest.Hang},
	{name: "429", answer: wiretest.Reply(429, "")},
	{name: "429 for long", answer: wiretest.Reply(429, "", "Retry-After", "200")},
	{name: "509", answer: wiretest.Reply(509, "")},
	{name: "422", answer: wiretest.Reply(422, "")},
}

// shakyService creates pentests, and honours a key for five minutes.
type shakyService struct {
	mu      sync.Mutex
	plan    []mishap
	keys    map[string]time.Time
	created []string
}

func (s *shakyService) decide(r *http.Request) http.HandlerFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := mishaps[0]
	if len(s.plan) > 0 {
		m, s.plan = s.plan[0], s.plan[1:]
	}
	key := r.Header.Get("Idempotency-Key")
	fresh := time.Now().Before(s.keys[key])
	if r.Method == http.MethodPost && m.applied && !fresh {
		s.created = append(s.created, fmt.Sprint("pt_", len(s.created)))
		if !m.keyIsLost {
			s.keys[key] = time.Now().Add(5 * time.Minute)
		}
	}
	switch {
	case m.answer != nil:
		return m.answer
	case fresh:
		return wiretest.Reply(409, "")
	}
	id := s.created[len(s.created)-1]
	if m.cutsBody {
		return wiretest.Cut(201, `{"resource":{"id":"`+id+`"}}`, "Location", "/pentests/"+id)
	}
	return wiretest.Reply(201, `{"resource":{"id":"`+id+`"}}`)
}

func TestOneCallCreatesAtMostOnce(t *testing.T) {
	t.Parallel()
	outcomes := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			service := &shakyService{keys: map[string]time.Time{}}
			srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) { service.decide(r)(w, r) })
			client := srv.Client(ptaas.WithRetry(ptaas.RetryPolicy{MaxElapsed: time.Hour}))

			for range 40 {
				plan := rapid.SliceOfN(rapid.SampledFrom(mishaps), 0, 7).Draw(t, "mishaps")
				service.mu.Lock()
				service.plan = plan
				before := len(service.created)
				service.mu.Unlock()

				create := func() (*ptaas.Pentest, error) { return client.Pentests.Create(t.Context(), wiretest.PentestParams) }
				if rapid.Bool().Draw(t, "with no body") {
					create = func() (*ptaas.Pentest, error) { return client.Pentests.Duplicate(t.Context(), "pt_x") }
				}
				got, err := create()

				service.mu.Lock()
				made := service.created[before:]
				service.mu.Unlock()
				require.LessOrEqual(t, len(made), 1)
				switch {
				case err == nil:
					require.Equal(t, []string{got.ID}, made)
					outcomes["returned"]++
				case errors.Is(err, ptaas.ErrMaybeApplied):
					outcomes[fmt.Sprint("maybe, and made ", len(made))]++
				default:
					require.Empty(t, made, "%v", err)
					outcomes["refused"]++
				}
			}
		})
	})
	t.Log(outcomes)
	assert.Len(t, outcomes, 4, "each outcome is met")
}

func TestScansCommentsAndTicketsAreCreatedAtMostOnce(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		create          func(context.Context, *ptaas.Client) error
		location, fetch string
	}{
		"Start": {func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.DASTScans.Start(ctx, "dt_1"))
		}, "/dast/scans/x", "GET /dast/scans/x"},
		"Schedule": {func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.DASTScans.Schedule(ctx, "dt_1", ptaas.DASTScheduleParams{At: time.Now()}))
		}, "/dast/scans/x", ""},
		"Comments.Create": {func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.Comments.Create(ctx, "vl_1", ptaas.CommentParams{Body: "a"}))
		}, "/findings/vl_1/comments/x", "GET /findings/vl_1/comments/x"},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Drop, wiretest.Reply(504, ""))
			require.ErrorIs(t, tt.create(t.Context(), srv.Client()), ptaas.ErrMaybeApplied)
			require.Len(t, srv.Requests(), 2)
			assert.Equal(t, srv.Requests()[0].Header["Idempotency-Key"][0], srv.Requests()[1].Header.Get("Idempotency-Key"))

			srv = wiretest.New(t, wiretest.Reply(201, "", "Location", tt.location), wiretest.Reply(200, `{"resource":{"id":"x","token":"x"}}`))
			if err := tt.create(t.Context(), srv.Client()); tt.fetch == "" {
				require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
			} else {
				require.NoError(t, err)
				assert.Equal(t, tt.fetch, srv.Lines()[1])
			}
		})
	}
	srv := wiretest.New(t, wiretest.Drop)
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().DASTScans.Schedule(t.Context(), "dt_1", ptaas.DASTScheduleParams{})), "At is required")
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: " "})), "Body is required")
	assert.Empty(t, srv.Lines())
}
