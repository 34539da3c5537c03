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

const (
	largePage  = 100
	smallPage  = 2
	smallPages = 3
)

const syncWillFail = "Changes and watch will fail."

type findingPage = ptaas.Page[ptaas.Finding]

func (a *account) page(ctx context.Context, options ptaas.FindingListOptions, opts ...ptaas.CallOption) (*findingPage, error) {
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
		return a.queryFailed(ctx, err, "sort=created_at", syncWillFail)
	}
	if len(large.Items) <= smallPage {
		return tooFewFindings
	}
	walked, hasMore, err := walkSmallPages(ctx, a, oldestFirst)
	if err != nil {
		return a.queryFailed(ctx, err, "one of a few small pages", "A list of more than one page will fail.")
	}

	var problem string
	shared := min(len(walked), len(large.Items))
	switch {
	case !hasMore && len(walked) < len(large.Items):
		problem = "A page has no link to the next, although more findings exist."
	case !haveSameCreationTimes(walked[:shared], large.Items[:shared]):
		problem = "Small pages do not have the same findings as one large page."
	case areAllEqual(createdAt.timesIn(walked)):
		return skipped.because("The first findings have the same created_at, so their pages cannot be compared.")
	default:
		return ok.because("Small pages have the same findings as one large page.")
	}
	again, err := a.page(ctx, oldestFirst)
	if err != nil {
		return a.failed(ctx)
	}
	if !haveSameCreationTimes(again.Items, large.Items) {
		return changedMeanwhile
	}
	return differs.because("%s A list can miss findings, with no error.", problem)
}

func haveSameCreationTimes(a, b []*ptaas.Finding) bool {
	return slices.EqualFunc(createdAt.timesIn(a), createdAt.timesIn(b), time.Time.Equal)
}

var changedMeanwhile = skipped.because("The findings changed during the check. Run it again.")

func walkSmallPages(
	ctx context.Context, a *account, options ptaas.FindingListOptions,
) (findings []*ptaas.Finding, hasMore bool, err error) {
	options.PageSize = smallPage
	pages := 0
	for page, err := range a.client.Findings.List(&options).Pages(ctx) {
		if err != nil {
			return nil, false, err
		}
		findings = append(findings, page.Items...)
		hasMore = page.NextCursor != ""
		pages++
		if pages == smallPages {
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
				return a.queryFailed(ctx, err, "sort="+string(order), syncWillFail)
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
		example := a.findings[i]
		at := field.of(example)
		query := "a filter on " + string(field.name)
		wrong := differs.because("A filter on %s is wrong by over a second. "+
			"Changes and watch will fail, or miss findings.", field.name)

		after, err := a.page(ctx, ptaas.FindingListOptions{Sort: field.name}, field.bound("gte", at.Add(margin)))
		if err != nil {
			return a.queryFailed(ctx, err, query, syncWillFail)
		}
		before, err := a.page(ctx, ptaas.FindingListOptions{Sort: field.name.Desc()}, field.bound("lte", at.Add(-margin)))
		if err != nil {
			return a.queryFailed(ctx, err, query, syncWillFail)
		}
		hasTooEarly := slices.ContainsFunc(field.timesIn(after.Items), func(t time.Time) bool { return !t.After(at) })
		hasTooLate := slices.ContainsFunc(field.timesIn(before.Items), func(t time.Time) bool { return !t.Before(at) })
		if hasTooEarly || hasTooLate {
			return wrong
		}
		from := field.bound("gte", at.Add(-margin))
		to := field.bound("lte", at.Add(margin))
		around, err := a.page(ctx, ptaas.FindingListOptions{}, from, to)
		if err != nil {
			return a.queryFailed(ctx, err, query, syncWillFail)
		}
		if lacks(around, example) {
			return a.unlessChanged(ctx, example, wrong)
		}
		return ok.because("Both bounds are right to a second.")
	}
}

// lacks reports whether a page is a whole list, and does not have a finding.
func lacks(page *findingPage, f *ptaas.Finding) bool {
	return page.NextCursor == "" && !slices.ContainsFunc(page.Items, func(item *ptaas.Finding) bool { return item.ID == f.ID })
}

// unlessChanged returns r, unless the finding that it rests on has been edited or deleted.
func (a *account) unlessChanged(ctx context.Context, f *ptaas.Finding, r result) result {
	now, err := a.client.Findings.Get(ctx, f.ID, nil)
	if err != nil {
		return getFailed(ctx, a, a.client.Findings.List(nil), f.ID, err)
	}
	if !now.UpdatedAt.Equal(f.UpdatedAt) {
		return changedMeanwhile
	}
	return r
}

func checkSeverityFilter(ctx context.Context, a *account) result {
	return checkFilter(ctx, a, "severity", func(f *ptaas.Finding) string { return string(f.Severity) })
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
		one := checkFilterValue(ctx, a, name, valueOf, examples[value])
		if one.verdict == differs {
			return one
		}
		if one.verdict != ok && !r.failed {
			r = one
		}
	}
	return r
}

// checkFilterValue asks for the value that one finding has.
func checkFilterValue(
	ctx context.Context,
	a *account,
	name string,
	valueOf func(*ptaas.Finding) string,
	example *ptaas.Finding,
) result {
	value := valueOf(example)
	query := name + "=" + public([]string{value})
	page, err := a.page(ctx, ptaas.FindingListOptions{}, ptaas.WithQuery(name, value))
	if err != nil {
		return a.queryFailed(ctx, err, query, "A list with that filter will fail. List them all, and filter them yourself.")
	}
	wrong := differs.because("%s selects the wrong findings. List them all, and filter them yourself.", query)
	if slices.ContainsFunc(page.Items, func(f *ptaas.Finding) bool { return valueOf(f) != value }) {
		return wrong
	}
	if lacks(page, example) {
		return a.unlessChanged(ctx, example, wrong)
	}
	return result{verdict: ok}
}
