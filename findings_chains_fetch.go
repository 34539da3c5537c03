package ptaas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/decode"
)

// Chain returns the whole history of a finding's vulnerability, oldest first, by fetching its predecessors and
// successors. Use it for a finding from a filtered list, because such a list may be missing the earlier findings that
// [Chain.ReportedAt] and [Chain.TimeToFix] need. It makes one request for each linked finding, and none for a finding
// that was never carried over.
//
// If a linked finding cannot be fetched, or its link, log or creation time is unreadable, Chain returns nil and an
// error, so that a partial history never looks complete. If only some other field is unreadable, it returns the chain
// and a [*DecodeError]. It does not fetch the finding that you pass, so make sure that you read that finding without a
// DecodeError.
//
// Route: GET /findings/{finding_id}.
func (s *FindingsService) Chain(ctx context.Context, finding *Finding, opts ...CallOption) (Chain, error) {
	if finding == nil {
		return nil, s.client.describe(opts, http.MethodGet, "/findings/{finding_id}").reject(errors.New("the finding is nil"))
	}
	links := linkReader{client: s.client, opts: opts, seen: map[string]bool{finding.ID: true}}
	earlier, err := links.follow(ctx, finding, "predecessor_id", func(f *Finding) string { return f.PredecessorID })
	if err != nil {
		return nil, err
	}
	later, err := links.follow(ctx, finding, "successor_id", func(f *Finding) string { return f.SuccessorID })
	if err != nil {
		return nil, err
	}
	slices.Reverse(earlier)
	return slices.Concat(earlier, Chain{finding}, later), s.client.decodeErrors(links.faults)
}

// linkReader fetches the findings that carry-over links lead to.
type linkReader struct {
	client *Client
	opts   []CallOption
	seen   map[string]bool // the IDs already visited, in case the links form a loop
	faults []decode.Fault
}

// follow returns the findings that one kind of link leads to, nearest first. The field is the link's JSON name.
func (l *linkReader) follow(ctx context.Context, from *Finding, field string, linkOf func(*Finding) string) (Chain, error) {
	var found Chain
	for id := linkOf(from); id != "" && !l.seen[id]; {
		l.seen[id] = true
		r := l.client.newRequest(l.opts, http.MethodGet, "/findings/{finding_id}", id)
		item, err := getItem[Finding](ctx, r)
		if err != nil {
			return nil, err
		}
		for _, needed := range []string{field, "log", "created_at"} {
			if item.IsUnreadable(needed) {
				return nil, r.wrap(fmt.Errorf("the finding's %s field is unreadable, so the history may be incomplete", needed))
			}
		}
		l.faults = append(l.faults, item.Faults...)
		found = append(found, item.Value)
		id = linkOf(item.Value)
	}
	return found, nil
}
