package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// These checks cover paging, sorting and filtering. Someone may edit findings while they run. So each check either
// looks at a single response, or reads the data again before it reports that two responses disagree.

const (
	largePage  = 100
	smallPage  = 2
	smallPages = 3
)

const (
	syncWillFail   = "Changes and watch will fail."
	filterYourself = "List all findings and filter them yourself."
)

type findingPage = ptaas.Page[ptaas.Finding]

func (a *account) page(ctx context.Context, options ptaas.FindingListOptions, opts ...ptaas.CallOption) (*findingPage, error) {
	options.PageSize = largePage
	return a.client.Findings.List(&options).Page(ctx, opts...)
}

// timeField is a finding's created_at or updated_at.
type timeField struct {
	name ptaas.FindingSort
	of   func(*ptaas.Finding) time.Time
}

var (
	createdAt = timeField{ptaas.FindingSortCreatedAt, func(f *ptaas.Finding) time.Time { return f.CreatedAt }}
	updatedAt = timeField{ptaas.FindingSortUpdatedAt, func(f *ptaas.Finding) time.Time { return f.UpdatedAt }}
)

// timesIn returns the field's value for each finding that has it set.
func (field timeField) timesIn(findings []*ptaas.Finding) (times []time.Time) {
	for _, f := range findings {
		if t := field.of(f); !t.IsZero() {
			times = append(times, t)
		}
	}
	return times
}

// bound returns a filter on the field. The side is "gte" or "lte".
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
		return a.queryFailed(ctx, err, "a request with a small page size", "Lists of more than one page will fail.")
	}

	var problem string
	shared := min(len(walked), len(large.Items))
	switch {
	case !hasMore && len(walked) < len(large.Items):
		problem = "A page has no link to the next page, although more findings exist."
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
	return differs.because("%s A list can miss findings without reporting an error.", problem)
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

// checkTimeFilter picks a finding, and filters with bounds that are just over a second before and after its time. The
// filters that should exclude the finding must exclude it, and the filter that should include it must include it.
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
		return ok.because("Both bounds are accurate to within a second.")
	}
}

// lacks reports whether page is the complete list and f is not in it.
func lacks(page *findingPage, f *ptaas.Finding) bool {
	return page.NextCursor == "" && !slices.ContainsFunc(page.Items, func(item *ptaas.Finding) bool { return item.ID == f.ID })
}

// unlessChanged returns r, which is a result based on the finding f. If f has since been edited or deleted, r is
// unreliable, so the check is skipped instead.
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

// checkFilter tries the named filter with each value that occurs in the account's first page of findings.
func checkFilter(ctx context.Context, a *account, name string, valueOf func(*ptaas.Finding) string) result {
	examples := map[string]*ptaas.Finding{}
	for _, f := range a.findings {
		examples[valueOf(f)] = f
	}
	delete(examples, "")
	values := slices.Sorted(maps.Keys(examples))
	r := ok.because("The filter selects the right findings for each of these values: %s.", public(values))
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

// checkFilterValue filters by the value that example has, and checks that the right findings are returned.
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
		return a.queryFailed(ctx, err, query, "A list with that filter will fail. "+filterYourself)
	}
	wrong := differs.because("%s selects the wrong findings. %s", query, filterYourself)
	if slices.ContainsFunc(page.Items, func(f *ptaas.Finding) bool { return valueOf(f) != value }) {
		return wrong
	}
	if lacks(page, example) {
		return a.unlessChanged(ctx, example, wrong)
	}
	return result{verdict: ok}
}
