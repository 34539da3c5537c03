package ptaas

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/times"
)

// Chain is one vulnerability: a finding, and then the copies that were made each time it was
// carried over to a later pentest. Count chains, and judge each by its last finding.
type Chain []*Finding

// First returns the finding in which the vulnerability was first reported, or nil.
func (c Chain) First() *Finding {
	if len(c) == 0 {
		return nil
	}
	return c[0]
}

// Last returns the latest finding of the vulnerability, or nil.
func (c Chain) Last() *Finding {
	if len(c) == 0 {
		return nil
	}
	return c[len(c)-1]
}

// ReportedAt returns the earliest [Finding.ReportedAt] in the chain. It is zero if none of
// its findings was ever confirmed.
func (c Chain) ReportedAt() (first time.Time) {
	for _, f := range c {
		first = times.EarlierKnown(first, f.ReportedAt())
	}
	return first
}

// TimeToFix returns how long the vulnerability took to fix: from [Chain.ReportedAt] to the fix of its
// last finding, which is dated as in [Finding.TimeToFix]. It reports false if that finding is not
// fixed, or the logs do not say when, as for the other kinds of finding: see [Finding.Log].
func (c Chain) TimeToFix() (time.Duration, bool) {
	if len(c) == 0 {
		return 0, false
	}
	return c.Last().timeToFixSince(c.ReportedAt())
}

// LogValue logs each finding as it would be logged alone.
func (c Chain) LogValue() slog.Value { return slog.AnyValue(loggedEach(c)) }

// String returns what LogValue logs. Without it, the verb %s would print signed URLs.
func (c Chain) String() string { return c.LogValue().String() }

// Chains groups findings by vulnerability. Two are joined if either names the other as its
// predecessor or successor. Every finding is in exactly one chain, also when a link leads to
// none of the findings, or links form a loop.
//
// Each chain is oldest first, and the chains are in the order in which they first appear.
// Pass each finding once: [FindingsService.Changes] can deliver several versions of one.
func Chains(findings []*Finding) []Chain {
	g := newCarryOvers(slices.DeleteFunc(slices.Clone(findings), func(f *Finding) bool { return f == nil }))
	var chains []Chain
	for i := range g.findings {
		if !g.grouped[i] {
			chains = append(chains, g.order(g.group(i)))
		}
	}
	return chains
}

// carryOvers is the graph of the links between findings, which it knows by their indexes.
type carryOvers struct {
	findings   []*Finding
	neighbours [][]int
	previous   []int // each finding's predecessor, or -1

	grouped, placed []bool
}

func newCarryOvers(findings []*Finding) *carryOvers {
	n := len(findings)
	g := &carryOvers{findings, make([][]int, n), slices.Repeat([]int{-1}, n), make([]bool, n), make([]bool, n)}
	index := make(map[string]int, n)
	for i, f := range findings {
		index[f.ID] = i
	}
	delete(index, "")
	for i, f := range findings {
		if predecessor, ok := index[f.PredecessorID]; ok {
			g.link(predecessor, i)
		}
		if successor, ok := index[f.SuccessorID]; ok {
			g.link(i, successor)
		}
	}
	return g
}

func (g *carryOvers) link(from, to int) {
	g.neighbours[from] = append(g.neighbours[from], to)
	g.neighbours[to] = append(g.neighbours[to], from)
	g.previous[to] = from
}

// group returns the findings that links lead to from start, in either direction.
func (g *carryOvers) group(start int) []int {
	members := []int{start}
	g.grouped[start] = true
	for next := 0; next < len(members); next++ {
		for _, neighbour := range g.neighbours[members[next]] {
			if !g.grouped[neighbour] {
				g.grouped[neighbour] = true
				members = append(members, neighbour)
			}
		}
	}
	return members
}

// order puts each finding of a group after its predecessor. Where the links leave the order
// open, as in a fork or a loop, the older finding comes first.
func (g *carryOvers) order(members []int) Chain {
	if !g.isLine(members) {
		slices.SortStableFunc(members, func(a, b int) int { return g.findings[a].CreatedAt.Compare(g.findings[b].CreatedAt) })
	}
	chain := make(Chain, 0, len(members))
	for _, member := range members {
		start := len(chain)
		i := member
		for ; i >= 0 && !g.placed[i]; i = g.previous[i] {
			g.placed[i] = true
			chain = append(chain, g.findings[i])
		}
		if i == member && start < len(chain) { // The links led back to it, so it starts a loop.
			start++
		}
		slices.Reverse(chain[start:])
	}
	return chain
}

// isLine reports whether the links alone give a group its order.
func (g *carryOvers) isLine(members []int) bool {
	if len(members) == 1 {
		return true
	}
	predecessors := make(map[int]bool, len(members)) // and -1 for the first finding
	for _, i := range members {
		predecessors[g.previous[i]] = true
	}
	return len(predecessors) == len(members) && predecessors[-1]
}
