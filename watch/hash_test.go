package watch

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

// If this fails for a new field of Finding, see the comment on hash.
func TestEveryFieldButTheURLsCountsInTheHash(t *testing.T) {
	t.Parallel()
	samples := []string{`"x"`, `1`, `"2024-03-01T10:00:00Z"`, `["x"]`, `[{}]`, `{"x":1}`}
	for field := range reflect.TypeFor[ptaas.Finding]().Fields() {
		var f ptaas.Finding
		value := reflect.ValueOf(&f).Elem().FieldByIndex(field.Index).Addr().Interface()
		require.True(t, slices.ContainsFunc(samples, func(sample string) bool { return json.Unmarshal([]byte(sample), value) == nil }), field.Name)
		assert.Equal(t, field.Name == "WebURL", hash(&f) == hash(new(ptaas.Finding)), field.Name)
	}
	withExtra := func(raw string) string {
		return hash(&ptaas.Finding{Extra: map[string]json.RawMessage{"x": []byte(raw)}})
	}
	assert.Equal(t, withExtra(`{"a":1,"b":"<"}`), withExtra(`{ "b": "\u003c", "a": 1 }`))
	assert.NotEqual(t, withExtra(`12345678901234567890`), withExtra(`12345678901234567891`))
}

// The hashes are stored, so these values must never change.
func TestTheHashesOfTheOtherKinds(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "9f00546d1fb8e32afdbb3918", engagementHash(&ptaas.EngagementFinding{ID: "a", Title: "b", AffectedResource: "c", CodeSnippets: "d", CVSSScore: "e", EngagementID: "f"}))
	assert.Equal(t, "267280b400170a8930ef109a", dastHash(&ptaas.DASTFinding{ID: "a", Title: "b", Severity: "30", AffectedURL: "c", TargetID: "d", ScanIDs: []string{"e"}}))
}

func TestAScannerFindingWhoseSeverityGotARankIsDeliveredOnceMore(t *testing.T) {
	t.Parallel()
	for severity, isSame := range map[string]bool{"0": false, "40": false, "35": true} {
		unranked := newHasher()
		unranked.add("dast", hash(&ptaas.Finding{Severity: ptaas.Severity(severity)}), "")
		unranked.addExtra(nil)
		assert.Equal(t, isSame, unranked.text() == dastHash(&ptaas.DASTFinding{Severity: severity}), severity)
	}
}
