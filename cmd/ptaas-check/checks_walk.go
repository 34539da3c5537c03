package main

import (
	"context"

	"github.com/ptaas/ptaas"
)

// checkWalkByTime reads the same findings twice in small pages: once by following cursors, and once with the time-based
// paging that All uses. It tests assumptions that the SDK has no fallback for, such as that every finding has a
// created_at.
func checkWalkByTime(ctx context.Context, a *account) result {
	options := ptaas.FindingListOptions{}
	count := len(a.findings)
	if a.hasMoreFindings { // The whole list would take too many requests.
		options.PentestID = largestPentest(a.findings)
		page, err := a.client.Findings.List(&options).Page(ctx)
		if err != nil {
			return a.failed(ctx)
		}
		count = len(page.Items)
	}
	if count <= smallPages {
		return tooFewFindings
	}
	options.PageSize = count/smallPages + 2 // Time-based pages overlap, so each page repeats one or two findings.
	list := a.client.Findings.List(&options)

	byCursors := map[string]*ptaas.Finding{}
	for page, err := range list.Pages(ctx) {
		if err != nil {
			return a.failed(ctx)
		}
		for _, f := range page.Items {
			byCursors[f.ID] = f
		}
	}
	byTime, err := list.Collect(ctx)
	if err != nil {
		return a.failed(ctx)
	}

	onlyByTime := 0
	for _, f := range byTime {
		if byCursors[f.ID] == nil {
			onlyByTime++
		}
		delete(byCursors, f.ID)
	}
	// The findings that are left are those that time-based paging missed. Any one of them will do as an example.
	for _, missed := range byCursors {
		wrong := differs.because("Time-based paging missed %d of the findings that cursor paging returned. "+
			"All and Collect can miss findings without reporting an error.", len(byCursors))
		return a.unlessChanged(ctx, missed, wrong)
	}
	if onlyByTime > 0 {
		return note.because("Cursor paging missed %d of the findings that time-based paging returned. "+
			"Unless the list has just changed, its order is not stable.", onlyByTime)
	}
	return ok.because("It returns the same %d findings as cursor paging.", len(byTime))
}

// largestPentest returns the pentest that most of the findings belong to.
func largestPentest(findings []*ptaas.Finding) (id string) {
	counts := map[string]int{}
	for _, f := range findings {
		counts[f.PentestID]++
		if counts[f.PentestID] > counts[id] {
			id = f.PentestID
		}
	}
	return id
}
