package ptaas

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ptaas/ptaas/internal/changes"
	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/paging"
	"github.com/ptaas/ptaas/internal/settings"
)

// FindingChangesOptions are the options of [FindingsService.Changes].
type FindingChangesOptions struct {
	// PageSize is the number of findings to ask for at a time. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// PentestID and AssetID are the only filters, because a finding never moves to another pentest or asset. With any
	// other filter, an edit could make a finding stop matching, and you would miss that edit.
	PentestID   string      `url:"pentest,omitempty"`
	AssetID     string      `url:"asset,omitempty"`
	ImageFormat ImageFormat `url:"image_attachments_render_format,omitempty"`
	// Overlap is how long a change may take to become visible in the API, measured from its updated_at. Changes that
	// are more recent than this are delivered again by the next run. The default is one minute.
	Overlap time.Duration `url:"-"`
}

// FindingBatch is one batch of findings from [FindingsService.Changes].
type FindingBatch struct {
	// Findings can be empty when only the checkpoint has moved.
	Findings []*Finding
	// Checkpoint is where to resume. Save it only after you have stored the findings.
	Checkpoint Checkpoint
}

// LogValue redacts each finding in the same way as if you had logged the finding directly.
func (b FindingBatch) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("Findings", loggedEach(b.Findings)), slog.Any("Checkpoint", b.Checkpoint))
}

// String returns the same redacted text that LogValue logs. Without it, the verb %s would print signed URLs.
func (b FindingBatch) String() string { return b.LogValue().String() }

// Changes yields the findings that were created or changed since checkpoint, in batches. It stops when it has caught up
// with the time at which it started, so one run from the zero checkpoint delivers every finding that existed at that
// time. Later changes may be left for the next run. If nothing has changed, it yields nothing. The options may be nil.
//
// The latest version of every finding is delivered at least once, and possibly more often, so store findings by ID.
// This is true even if findings change during the run, if thousands of them have the same updated_at, if the service's
// cursors are offsets, or if your program crashes at any batch.
//
// A [*DecodeError] is yielded together with its batch, and the loop can continue. The batch's checkpoint moves past the
// affected finding. Any other error is yielded with a nil batch and ends the loop. If the checkpoint was created with
// different filters or a different organization token, the error matches [ErrCheckpointMismatch]. In a run from the
// zero checkpoint, a PentestID or an AssetID that does not exist causes an error that matches [ErrNotFound].
//
// Changes makes these assumptions about the service:
//
//   - A change becomes visible within [FindingChangesOptions.Overlap] of its updated_at, which is one minute by
//     default. Changes more recent than that are delivered again by the next run. In a test with package ptaastest,
//     call srv.Advance(2 * time.Minute) to move the fake's clock past the overlap.
//   - Every finding has both created_at and updated_at. A finding that lacks one of these times is delivered whenever
//     the service returns it, but Changes filters by time, and a filter on the missing time can hide the finding.
//   - Time filters are inclusive. The service may round times to seconds, but if it ignores a sort or a filter, Changes
//     returns an error.
//   - Responses have a Date header from the service's clock, which Changes needs to choose a safe checkpoint. If the
//     first response of a run has no Date header, Changes returns an error.
//
// It also has these limits:
//
//   - It cannot see deletions. The [EventFindingDeleted] webhook event reports them, and package
//     [github.com/ptaas/ptaas/watch] detects them.
//   - A change to a label, an attachment or the user's groups may not change updated_at. Only a run from the zero
//     checkpoint picks up such changes.
//   - If you stop a run in the middle of many findings that have the same updated_at, the next run reads all of them
//     again.
//   - If a finding is dated in the future, a run continues until it catches up with the ongoing edits, so give ctx a
//     deadline.
//
// Route: GET /findings.
func (s *FindingsService) Changes(
	ctx context.Context,
	checkpoint Checkpoint,
	options *FindingChangesOptions,
	opts ...CallOption,
) iter.Seq2[*FindingBatch, error] {
	o := valueOf(options)
	scope := Checkpoint{filters: fingerprint(o.PentestID, o.AssetID), org: fingerprint(s.client.cfg.OrgToken())}
	r := s.client.newRequest(nil, http.MethodGet, "/findings").withQuery(o)
	r = r.invalidIf(o.validate(opts)).invalidIf(checkpoint.checkScope(scope))
	pager := newPager[Finding](r, opts).checking(
		s.client.exists("PentestID", o.PentestID, "/pentests/{pentest_id}"),
		s.client.exists("AssetID", o.AssetID, "/assets/{asset_id}"),
	)

	return func(yield func(*FindingBatch, error) bool) {
		r, list, err := pager.open(nil)
		if err != nil {
			yield(nil, err)
			return
		}
		source := &changeSource{request: r, list: list}
		overlap := cmp.Or(o.Overlap, time.Minute)
		isEmpty := checkpoint.at.IsZero() // Only a run from the zero checkpoint reads the whole list.
		err = changes.Read(ctx, source.fetch, checkpoint.at, overlap, func(batch changes.Batch[findingItem]) bool {
			isEmpty = false
			findings, faults := splitItems(batch.Values)
			next := Checkpoint{at: batch.Checkpoint, filters: scope.filters, org: scope.org}
			return yield(&FindingBatch{Findings: findings, Checkpoint: next}, r.client.decodeErrors(faults))
		})
		if errors.As(err, new(changes.ServiceError)) {
			err = r.wrap(err)
		}
		if err == nil && isEmpty {
			err = r.confirmEmpty(ctx)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (o FindingChangesOptions) validate(opts []CallOption) error {
	switch {
	case o.Overlap < 0:
		return errors.New("the Overlap is negative")
	case len(settings.NewCall(opts).Query) > 0:
		return errors.New("WithQuery cannot be used with Changes, because changing the query could make it miss findings")
	}
	return nil
}

type findingItem = decode.Item[Finding]

// changeSource serves the queries of package changes from GET /findings.
type changeSource struct {
	request request
	list    *paging.List
}

func (s *changeSource) fetch(ctx context.Context, q changes.Query) (changes.RowPage[findingItem], error) {
	began := time.Now()
	var resp *paging.Fetched
	if q.Cursor == "" {
		resp = s.list.First(ctx, changeFilters(q))
	} else {
		resp = s.list.Follow(ctx, q.Cursor, changeFilters(q))
	}
	took := time.Since(began)

	page := paging.Decode[Finding](resp, decode.NoKeys)
	s.list.CheckProgress(&page.Fetched, len(page.Items))
	if err := finishPage(s.request, page); err != nil {
		return changes.RowPage[findingItem]{}, err
	}
	if page.LinkErr != nil {
		return changes.RowPage[findingItem]{}, s.request.wrap(page.LinkErr)
	}
	out := changes.RowPage[findingItem]{Cursor: page.Query, Next: page.NextQuery}
	out.Rows = make([]changes.Row[findingItem], len(page.Items))
	for i, item := range page.Items {
		out.Rows[i] = changes.Row[findingItem]{
			ID:         item.Value.ID,
			Created:    item.Value.CreatedAt,
			Updated:    item.Value.UpdatedAt,
			Unreadable: item.Faults != nil,
			Value:      item,
		}
	}
	// The query ran before the response was dated, by at most the time that the request took.
	if date, err := http.ParseTime(page.Result.Header.Get("Date")); err == nil {
		out.Time = date.Add(-took)
	}
	return out, nil
}

// changeFilters converts a query to the parameters of GET /findings.
func changeFilters(q changes.Query) url.Values {
	filters := url.Values{"sort": {string(q.SortBy)}}
	if q.Descending {
		filters.Set("sort", string(descending(q.SortBy)))
	}
	if q.Limit > 0 {
		filters.Set("limit", strconv.Itoa(q.Limit))
	}
	for name, t := range map[string]time.Time{
		"updated_at_gte": q.Updated.From, "updated_at_lte": q.Updated.To,
		"created_at_gte": q.Created.From, "created_at_lte": q.Created.To,
	} {
		if !t.IsZero() {
			filters.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	return filters
}
