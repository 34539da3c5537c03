package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/ptaas/ptaas"
)

const worstShown = 8

type summary struct {
	requests    atomic.Int64
	total, open int
	bySeverity  map[ptaas.Severity]int
	byState     map[string]int
	worst       []ptaas.Chain
}

func newSummary() *summary {
	return &summary{bySeverity: map[ptaas.Severity]int{}, byState: map[string]int{}}
}

func (s *summary) countRequest(context.Context, ptaas.Attempt) { s.requests.Add(1) }

// add counts one vulnerability. The last finding in the chain has its current state and severity.
func (s *summary) add(chain ptaas.Chain) {
	f := chain.Last()
	s.total++
	s.bySeverity[cmp.Or(f.Severity, "unrated")]++
	s.byState[cmp.Or(f.State.UIName(), "unknown")]++
	if f.IsOutstanding() {
		s.open++
		s.worst = append(s.worst, chain)
		slices.SortStableFunc(s.worst, worstFirst)
		s.worst = s.worst[:min(len(s.worst), worstShown)]
	}
}

func worstFirst(a, b ptaas.Chain) int {
	return cmp.Or(b.Last().Severity.Rank()-a.Last().Severity.Rank(), a.First().CreatedAt.Compare(b.First().CreatedAt))
}

func (s *summary) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Vulnerabilities: %d, of which open: %d. Requests made: %d.\n", s.total, s.open, s.requests.Load())
	fmt.Fprintln(w, "\nBy severity")
	gravestFirst := func(a, b ptaas.Severity) int { return cmp.Or(b.Rank()-a.Rank(), cmp.Compare(a, b)) }
	for _, severity := range slices.SortedFunc(maps.Keys(s.bySeverity), gravestFirst) {
		fmt.Fprintf(w, "  %s\t%5d\n", printable(severity), s.bySeverity[severity])
	}
	fmt.Fprintln(w, "\nBy state")
	for _, state := range slices.Sorted(maps.Keys(s.byState)) {
		fmt.Fprintf(w, "  %s\t%5d\n", printable(state), s.byState[state])
	}
	fmt.Fprintln(w, "\nWorst open vulnerabilities, oldest first")
	for _, chain := range s.worst {
		f := chain.Last()
		created := chain.First().CreatedAt.Format(time.DateOnly)
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", printable(f.Severity), created, printable(f.Tag), printable(f.Title))
	}
	return w.Flush()
}

// printable escapes control characters, because a finding's text often contains attack payloads.
func printable[S ~string](text S) string {
	quoted := strconv.Quote(string(text))
	return quoted[1 : len(quoted)-1]
}
