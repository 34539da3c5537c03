package ptaas

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/times"
)

// Chain is the history of one vulnerability: the original finding, followed by the copy that was created each time it
// was carried over to a later pentest. To count vulnerabilities, count chains, and use the last finding of each chain
// for its current state.
type Chain []*Finding

// First returns the oldest finding in the chain, or nil if the chain is empty.
//
// In a complete chain, that is the finding in which the vulnerability was first reported. If the chain was built from a
// filtered list, the original may be missing, and First then returns a carried-over copy. You can recognize a copy by
// its non-empty PredecessorID. [FindingsService.Chain] fetches the complete chain.
func (c Chain) First() *Finding {
	if len(c) == 0 {
		return nil
	}
	return c[0]
}

// Last returns the newest finding in the chain, or nil if the chain is empty.
func (c Chain) Last() *Finding {
	if len(c) == 0 {
		return nil
	}
	return c[len(c)-1]
}

// ReportedAt returns when the vulnerability first became open, in any finding of the chain. If a confirmed finding's
// log does not say when, that finding's creation time is used.
//
// It returns false if none of the findings was ever confirmed or has a date, or if the original finding is missing from
// the chain. The original is often missing from a chain that was built from a filtered list. Use
// [FindingsService.Chain] to fetch the complete chain.
func (c Chain) ReportedAt() (time.Time, bool) {
	if len(c) == 0 || c.First().PredecessorID != "" {
		return time.Time{}, false
	}
	var first time.Time
	for _, f := range c {
		first = times.EarlierKnown(first, f.confirmedAt())
	}
	return first, !first.IsZero()
}

// TimeToFix returns how long the vulnerability took to fix, from [Chain.ReportedAt] until the last finding was fixed.
// The time of the fix is determined as in [Finding.TimeToFix]. It returns false if the last finding is not fixed, if
// the logs do not say when it was fixed, or if the original finding is missing from the chain.
func (c Chain) TimeToFix() (time.Duration, bool) {
	reported, isKnown := c.ReportedAt()
	if !isKnown || c.Last().State != FindingStateValidFix {
		return 0, false
	}
	fixed := c.Last().fixedAt()
	if fixed.Before(reported) {
		return 0, false
	}
	return fixed.Sub(reported), true
}

// LogValue redacts each finding in the same way as if you had logged the finding directly.
func (c Chain) LogValue() slog.Value { return slog.AnyValue(loggedEach(c)) }

// String returns the same redacted text that LogValue logs. Without it, the verb %s would print signed URLs.
func (c Chain) String() string { return c.LogValue().String() }

// Chains groups findings by vulnerability. Two findings are in the same chain if either names the other as its
// predecessor or successor. Every finding ends up in exactly one chain, even if a link points to a finding that you did
// not pass, or the links form a loop.
//
// Each chain is ordered oldest first, and the chains are in the order in which they first appear in findings. If you
// pass several versions of one finding, which [FindingsService.Changes] can deliver, Chains keeps the version with the
// latest UpdatedAt.
func Chains(findings []*Finding) []Chain {
	g := newCarryOvers(findings)
	var chains []Chain
	for i := range g.findings {
		if !g.grouped[i] {
			chains = append(chains, g.order(g.group(i)))
		}
	}
	return chains
}

// carryOvers is the graph of the links between findings. It refers to each finding by its index.
type carryOvers struct {
	findings   []*Finding
	neighbours [][]int
	previous   []int // each finding's predecessor, or -1

	grouped, placed []bool
}

func newCarryOvers(versions []*Finding) *carryOvers {
	findings, index := latestVersions(versions)
	n := len(findings)
	g := &carryOvers{
		findings:   findings,
		neighbours: make([][]int, n),
		previous:   slices.Repeat([]int{-1}, n),
		grouped:    make([]bool, n),
		placed:     make([]bool, n),
	}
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

// latestVersions returns each finding once, where it first appears, and the index of each id. If two versions have the
// same UpdatedAt, it keeps the version that was read later.
func latestVersions(versions []*Finding) (findings []*Finding, index map[string]int) {
	index = make(map[string]int, len(versions))
	for _, f := range versions {
		if f == nil {
			continue
		}
		i, isKnown := index[f.ID]
		if !isKnown || f.ID == "" {
			index[f.ID] = len(findings)
			findings = append(findings, f)
		} else if !f.UpdatedAt.Before(findings[i].UpdatedAt) {
			findings[i] = f
		}
	}
	delete(index, "")
	return findings, index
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

// order puts each finding of a group after its predecessor. Where the links do not determine the order, as in a fork or
// a loop, the older finding comes first.
func (g *carryOvers) order(members []int) Chain {
	if !g.isLine(members) {
		slices.SortStableFunc(members, func(a, b int) int { return g.findings[a].CreatedAt.Compare(g.findings[b].CreatedAt) })
	}
	chain := make(Chain, 0, len(members))
	for _, member := range members {
		if !g.placed[member] {
			chain = append(chain, g.place(member)...)
		}
	}
	return chain
}

// place returns a finding and those of its predecessors that are not in the chain yet, in order. The predecessors come
// first, unless their links lead back to the finding, which then starts the loop.
func (g *carryOvers) place(member int) Chain {
	g.placed[member] = true
	var earlier Chain
	i := g.previous[member]
	for i >= 0 && !g.placed[i] {
		g.placed[i] = true
		earlier = append(earlier, g.findings[i])
		i = g.previous[i]
	}
	slices.Reverse(earlier)
	if i == member {
		return slices.Insert(earlier, 0, g.findings[member])
	}
	return append(earlier, g.findings[member])
}

// isLine reports whether the links alone determine the order of a group.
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
