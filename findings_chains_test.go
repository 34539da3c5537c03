package ptaas_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestOnlyAWholeChainHasTheTimeToFixOfACopy(t *testing.T) {
	t.Parallel()
	original, copied := logged("carried_over", "6:need_fix"), logged("valid_fix", "20:need_fix 21:valid_fix")
	original.ID, copied.ID, copied.PredecessorID = "a", "b", "a"
	_, ok := copied.TimeToFix()
	assert.False(t, ok)
	_, ok = ptaas.Chains([]*ptaas.Finding{copied})[0].TimeToFix()
	assert.False(t, ok)
	took, ok := ptaas.Chains([]*ptaas.Finding{copied, original})[0].TimeToFix()
	assert.True(t, ok)
	assert.Equal(t, 15*24*time.Hour, took)
}

func TestChainsKeepsTheLatestVersion(t *testing.T) {
	t.Parallel()
	older := &ptaas.Finding{ID: "a", UpdatedAt: onDay(1)}
	newer := &ptaas.Finding{ID: "a", UpdatedAt: onDay(2), SuccessorID: "b"}
	relabelled := &ptaas.Finding{ID: "a", UpdatedAt: onDay(2), SuccessorID: "b", Labels: []ptaas.Label{{Name: "pci"}}}
	copied := &ptaas.Finding{ID: "b"}
	assert.Equal(t, []ptaas.Chain{{newer, copied}}, ptaas.Chains([]*ptaas.Finding{older, copied, newer}))
	assert.Equal(t, []ptaas.Chain{{newer, copied}}, ptaas.Chains([]*ptaas.Finding{newer, copied, older}))
	assert.Equal(t, []ptaas.Chain{{relabelled}}, ptaas.Chains([]*ptaas.Finding{newer, relabelled}))
}

func TestChains(t *testing.T) {
	t.Parallel()
	// Each finding is predecessor<id>successor. They were created in the order of their ids.
	for findings, want := range map[string]string{
		"<a> <b>":                 "a b",
		"b<c> <a>b a<b>c":         "abc",
		"<c> <a>b <b>c":           "abc",
		"b<c> a<b> <a>":           "abc",
		"b<a> <b>":                "ba",
		"x<a> <b>y":               "a b",
		"a<a>a":                   "a",
		"a<b>c b<c>a c<a>b":       "abc",
		"a<c> a<b> <a>":           "abc",
		"<b>c <a>c <c> <d>":       "abc d",
		"<> <>":                   " ",
		"c<d> b<c>a a<b> <a> <e>": "abcd e",
	} {
		list := []*ptaas.Finding{nil}
		for _, text := range strings.Fields(findings) {
			parts := regexp.MustCompile("[<>]").Split(text, 3)
			list = append(list, &ptaas.Finding{PredecessorID: parts[0], ID: parts[1], SuccessorID: parts[2], CreatedAt: onDay(strings.Index("abcde", parts[1]) + 1)})
		}
		var got []string
		for _, chain := range ptaas.Chains(list) {
			got = append(got, strings.Join(wiretest.IDsOf(chain), ""))
		}
		assert.Equal(t, want, strings.Join(got, " "), findings)
	}

	chain := ptaas.Chain{logged("invalid", ""), logged("carried_over", "6:need_fix"), logged("need_fix", "20:need_fix")}
	reported, isKnown := chain.ReportedAt()
	assert.Equal(t, onDay(6), reported)
	assert.True(t, isKnown)
	chain[2].PredecessorID = "earlier"
	for _, reportedAt := range []func() (time.Time, bool){chain[2].ReportedAt, chain[2:].ReportedAt, ptaas.Chain{}.ReportedAt} {
		reported, isKnown = reportedAt()
		assert.Zero(t, reported)
		assert.False(t, isKnown, "the vulnerability is older than the copy")
	}
	assert.Same(t, chain[0], chain.First())
	assert.Same(t, chain[2], chain.Last())
	assert.Nil(t, ptaas.Chain{}.Last())
}

func TestTheTimeToFixOfAChain(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	original := srv.AddFinding(ptaas.Finding{})
	srv.Advance(50 * day)
	copied := srv.CarryOver(original.ID, srv.AddPentest(ptaas.Pentest{}).ID)
	srv.Advance(10 * day)
	srv.SetFindingState(copied.ID, ptaas.FindingStateValidFix)
	findings, err := srv.Client().Findings.List(nil).Collect(t.Context())
	require.NoError(t, err)

	took, ok := ptaas.Chains(findings)[0].TimeToFix()
	assert.True(t, ok)
	assert.Equal(t, 60*day, took)
	for _, unfixed := range []ptaas.Chain{nil, findings[:1]} {
		_, ok = unfixed.TimeToFix()
		assert.False(t, ok)
	}
}
