package decode_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// shouting is a user's type that decodes itself, and keeps no id.
type shouting struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
}

func (s *shouting) UnmarshalJSON([]byte) error {
	s.ID, s.CreatedAt = "SAME", listmodel.LongAgo
	return nil
}

func TestItemsAreToldApartByTheIDOnTheWire(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("cursor") {
			wiretest.Reply(200, wiretest.PageOf("", `{"id":2,"name":"same","created_at":"2024-03-01"}`, `{"id":"c","name":"same","created_at":"2024-03-01"}`, `{"name":"no id"}`))(w, r)
		} else {
			wiretest.Reply(200, wiretest.PageOf("?cursor=c1", `{"id":"a","name":"same","created_at":"2024-03-01"}`, `{"name":"no id"}`, `{"id":2,"name":"same","created_at":"2024-03-01"}`))(w, r)
		}
	})
	type named struct {
		ID        string    `json:"name"`
		CreatedAt time.Time `json:"created_at"`
	}
	old, err := v1.NewClient(srv.Options()...)
	require.NoError(t, err)
	assertFive := func(items any, err error) {
		t.Helper()
		require.NoError(t, err)
		assert.Len(t, items, 5)
	}
	assertFive(ptaas.NewPager[named](srv.Client(), "/things", nil).Collect(t.Context()))
	assertFive(ptaas.NewPager[shouting](srv.Client(), "/things", nil).Collect(t.Context()))
	assertFive(ptaas.NewPager[json.RawMessage](srv.Client(), "/things", nil).Collect(t.Context()))
	assertFive(srv.Client().Findings.List(nil).Collect(t.Context()))
	before := len(srv.Lines())
	assertFive(old.Findings.List(nil).Collect(t.Context()))
	assert.Equal(t, "GET /findings?limit=1000", srv.Lines()[before], "version 1 has no sort")
}
