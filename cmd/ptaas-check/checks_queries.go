package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// These checks are of paging, sorts and filters. Findings can be edited while they run. So each
// judges one response by itself, or else reads again before it says that two responses disagree.

const largePage, smallPage, smallPages = 100, 2, 3

func (a *account) page(ctx context.Context, options ptaas.FindingListOptions, opts ...ptaas.CallOption) (*ptaas.Page[ptaas.Finding], error) {
	options.PageSize = largePage
	return a.client.Findings.List(&options).Page(ctx, opts...)
}

// timeField is one of a finding's two times.
type timeField struct {
	name ptaas.FindingSort
	of   func(*ptaas.Finding) time.Time
}

var (
	createdAt = timeField{ptaas.FindingSortCreatedAt, func(f *ptaas.Finding) time.Time { return f.CreatedAt }}
	updatedAt = timeField{ptaas.FindingSortUpdatedAt, func(f *ptaas.Finding) time.Time { return f.UpdatedAt }}
)

// timesIn leaves out the findings that lack the time.
func (field timeField) timesIn(findings []*ptaas.Finding) (times []time.Time) {
	for _, f := range findings {
		if t := field.of(f); !t.IsZero() {
			times = append(times, t)
		}
	}
	return times
}

// bound returns a filter on the time. Its side is "gte" or "lte".
func (field timeField) bound(side string, t time.Time) ptaas.CallOption {
	return ptaas.WithQuery(string(field.name)+"_"+side, t.Format(time.RFC3339Nano))
}

func areAllEqual(times []time.Time) bool {
	return !slices.ContainsFunc(times, func(t time.Time) bool { return !t.Equal(times[0]) })
}

// checkPaging compares a few small pages with one large page. It compares times and not ids, because
// findings that have the same time can come in any order.
func checkPaging(ctx context.Context, a *account) result {
	oldestFirst := ptaas.FindingListOptions{Sort: ptaas.FindingSortCreatedAt}
	large, err := a.page(ctx, oldestFirst)
	if err != nil {
		return a.failed(ctx)
	}
	if len(large.Items) <= smallPage {
		return tooFewFindings
	}
	walked, hasMore, err := walkSmallPages(ctx, a, oldestFirst)
	if err != nil {
		return a.failed(ctx)
	}

	var problem string
	switch n := min(len(walked), len(large.Items)); {
	case !hasMore && len(walked) < len(large.Items):
		problem = "A page has no link to the next, although more findings exist."
	case !slices.EqualFunc(createdAt.timesIn(walked[:n]), createdAt.timesIn(large.Items[:n]), time.Time.Equal):
		problem = "Small pages do not have the same findings as one large page."
	case areAllEqual(createdAt.timesIn(walked)):
		return skipped.because("The first findings have the same created_at, so their pages cannot be compared.")
	default:
		return ok.because("Small pages have the same findings as one large page.")
	}
	switch again, err := a.page(ctx, oldestFirst); {
	case err != nil:
		return a.failed(ctx)
	case !slices.EqualFunc(createdAt.timesIn(again.Items), createdAt.timesIn(large.Items), time.Time.Equal):
		return changedMeanwhile
	}
	return differs.because("%s A list can miss findings, with no error.", problem)
}

var changedMeanwhile = skipped.because("The findings changed during the check. Run it again.")

func walkSmallPages(ctx context.Context, a *account, options ptaas.FindingListOptions) (findings []*ptaas.Finding, hasMore bool, err error) {
	options.PageSize = smallPage
	pages := 0
	for page, err := range a.client.Findings.List(&options).Pages(ctx) {
		if err != nil {
			return nil, false, err
		}
		findings, hasMore = append(findings, page.Items...), page.NextCursor != ""
		if pages++; pages == smallPages {
			break
		}
	}
	return findings, hasMore, nil
}

func checkSort(field timeField) func(context.Context, *account) result {
	return func(ctx context.Context, a *account) result {
		var seen []time.Time
		for _, order := range []ptaas.FindingSort{field.name, field.name.Desc()} {
			page, err := a.page(ctx, ptaas.FindingListOptions{Sort: order})
			if err != nil {
				return a.failed(ctx)
			}
			times := field.timesIn(page.Items)
			if order != field.name {
				slices.Reverse(times)
			}
			if !slices.IsSortedFunc(times, time.Time.Compare) {
				return differs.because("sort=%s is not in order. Changes and watch will fail, or miss findings.", order)
			}
			seen = append(seen, times...)
		}
		if areAllEqual(seen) {
			return tooFewFindings
		}
		return ok.because("Both directions are in order.")
	}
}

// checkTimeFilter sets bounds just over a second from the time of one finding. Those that leave the
// finding out must do so, and those that take it in must do so too.
func checkTimeFilter(field timeField) func(context.Context, *account) result {
	return func(ctx context.Context, a *account) result {
		i := slices.IndexFunc(a.findings, func(f *ptaas.Finding) bool { return !field.of(f).IsZero() })
		if i < 0 {
			return tooFewFindings
		}
		const margin = time.Second + time.Millisecond
		example, at := a.findings[i], field.of(a.findings[i])
		wrong := differs.because("A filter on %s is wrong by over a second. Changes and watch will fail, or miss findings.", field.name)

		after, err := a.page(ctx, ptaas.FindingListOptions{Sort: field.name}, field.bound("gte", at.Add(margin)))
		if err != nil {
			return a.failed(ctx)
		}
		before, err := a.page(ctx, ptaas.FindingListOptions{Sort: field.name.Desc()}, field.bound("lte", at.Add(-margin)))
		if err != nil {
			return a.failed(ctx)
		}
		if slices.ContainsFunc(field.timesIn(after.Items), func(t time.Time) bool { return !t.After(at) }) ||
			slices.ContainsFunc(field.timesIn(before.Items), func(t time.Time) bool { return !t.Before(at) }) {
			return wrong
		}
		around, err := a.page(ctx, ptaas.FindingListOptions{}, field.bound("gte", at.Add(-margin)), field.bound("lte", at.Add(margin)))
		switch {
		case err != nil:
			return a.failed(ctx)
		case lacks(around, example):
			return a.unlessChanged(ctx, example, wrong)
		}
		return ok.because("Both bounds are right to a second.")
	}
}

// lacks reports whether a page is a whole list, and does not have a finding.
func lacks(page *ptaas.Page[ptaas.Finding], f *ptaas.Finding) bool {
	return page.NextCursor == "" && !slices.ContainsFunc(page.Items, func(item *ptaas.Finding) bool { return item.ID == f.ID })
}

// unlessChanged returns r, unless the finding that it rests on has been edited or deleted.
func (a *account) unlessChanged(ctx context.Context, f *ptaas.Finding, r result) result {
	switch now, err := a.client.Findings.Get(ctx, f.ID, nil); {
	case err != nil:
		return a.failed(ctx)
	case !now.UpdatedAt.Equal(f.UpdatedAt):
		return changedMeanwhile
	}
	return r
}

func checkSeverityFilter(ctx context.Context, a *account) result {
	return checkFilter(ctx, a, "severity", func(f *ptaas.Finding) string { return strings.ToLower(string(f.Severity)) })
}

func checkStateFilter(ctx context.Context, a *account) result {
	return checkFilter(ctx, a, "state", func(f *ptaas.Finding) string { return strings.ToLower(string(f.State)) })
}

// checkFilter asks for each value that the findings have.
func checkFilter(ctx context.Context, a *account, name string, valueOf func(*ptaas.Finding) string) result {
	examples := map[string]*ptaas.Finding{}
	for _, f := range a.findings {
		examples[valueOf(f)] = f
	}
	delete(examples, "")
	values := slices.Sorted(maps.Keys(examples))
	r := ok.because("Each of these selects the right findings: %s.", public(values))
	if len(values) < 2 {
		r = tooFewFindings
	}
	for _, value := range values {
		wrong := differs.because("%s=%s selects the wrong findings. List them all, and filter them yourself.", name, public([]string{value}))
		switch page, err := a.page(ctx, ptaas.FindingListOptions{}, ptaas.WithQuery(name, value)); {
		case err != nil:
			r = a.failed(ctx)
		case slices.ContainsFunc(page.Items, func(f *ptaas.Finding) bool { return valueOf(f) != value }):
			r = wrong
		case lacks(page, examples[value]):
			r = a.unlessChanged(ctx, examples[value], wrong)
		}
		if r.verdict == differs {
			break
		}
	}
	return r
}
