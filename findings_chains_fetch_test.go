package ptaas_test

import (
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// serveFindings serves each finding by its id, with the given JSON fields.
func serveFindings(t *testing.T, fields map[string]string) *wiretest.Server {
	return wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
		id := path.Base(r.URL.Path)
		if fields[id] == "" {
			wiretest.Reply(404, wiretest.NotFoundJSON)(w, r)
		} else {
			wiretest.Reply(200, fmt.Sprintf(`{"resource":{"id":%q,%s}}`, id, fields[id]))(w, r)
		}
	})
}

func TestChainFetchesTheHistory(t *testing.T) {
	t.Parallel()
	middle := &ptaas.Finding{ID: "c", PredecessorID: "b", SuccessorID: "d"}
	for name, tt := range map[string]struct {
		fields   map[string]string
		want     []string
		requests int
	}{
		"a line": {map[string]string{"a": `"successor_id":"b"`, "b": `"predecessor_id":"a"`, "d": `"successor_id":null`}, []string{"a", "b", "c", "d"}, 3},
		"a loop": {map[string]string{"b": `"predecessor_id":"d"`, "d": `"predecessor_id":"c","successor_id":"b"`}, []string{"d", "b", "c"}, 2},
	} {
		srv := serveFindings(t, tt.fields)
		chain, err := srv.Client().Findings.Chain(t.Context(), middle)
		require.NoError(t, err, name)
		assert.Equal(t, tt.want, wiretest.IDsOf(chain), name)
		assert.Len(t, srv.Lines(), tt.requests, name)
	}

	srv, alone := serveFindings(t, nil), &ptaas.Finding{ID: "a"}
	chain, err := srv.Client().Findings.Chain(t.Context(), alone)
	require.NoError(t, err)
	assert.Equal(t, ptaas.Chain{alone}, chain)
	require.ErrorIs(t, wiretest.ErrOf(srv.Client().Findings.Chain(t.Context(), nil)), ptaas.ErrInvalid)
	assert.Empty(t, srv.Lines())
}

func TestAPartialChainIsAnError(t *testing.T) {
	t.Parallel()
	copied := &ptaas.Finding{ID: "b", PredecessorID: "a"}
	chain, err := serveFindings(t, nil).Client().Findings.Chain(t.Context(), copied)
	require.ErrorIs(t, err, ptaas.ErrNotFound)
	assert.Nil(t, chain)

	tolerant := ptaas.WithDecodeErrorHandler(func(*ptaas.DecodeError) {})
	for _, unreadable := range []string{`"predecessor_id":{}`, `"log":"none"`, `"created_at":"long ago"`} {
		chain, err = serveFindings(t, map[string]string{"a": unreadable}).Client(tolerant).Findings.Chain(t.Context(), copied)
		require.ErrorContains(t, err, "may be incomplete", unreadable)
		require.NotErrorAs(t, err, new(*ptaas.DecodeError))
		assert.Nil(t, chain)
	}

	chain, err = serveFindings(t, map[string]string{"a": `"impact":{}`}).Client().Findings.Chain(t.Context(), copied)
	require.ErrorAs(t, err, new(*ptaas.DecodeError))
	assert.Len(t, chain, 2, "another field costs only itself")
}
