package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
)

// check produces one line of the report.
type check struct {
	name string
	run  func(context.Context, *account) result
	// required is true for the essential checks of findings. If a request in such a check fails, the report is
	// incomplete.
	required bool
}

// checks lists the checks in report order. The most important come first, in case the run reaches maxRequests.
var checks = []check{
	{name: "GET /findings", run: checkFindings, required: true},
	{name: "a finding's fields", run: checkFindingFields, required: true},
	{name: "paging", run: checkPaging, required: true},
	{name: "the Date header", run: checkDate},
	{name: "sort by updated_at", run: checkSort(updatedAt), required: true},
	{name: "sort by created_at", run: checkSort(createdAt), required: true},
	{name: "filter by updated_at", run: checkTimeFilter(updatedAt), required: true},
	{name: "filter by created_at", run: checkTimeFilter(createdAt), required: true},
	{name: "logs and updated_at", run: checkLogs},
	{name: "images as tokens", run: checkImageTokens, required: true},
	{name: "an unknown id", run: checkUnknownID, required: true},
	{name: "filter by severity", run: checkSeverityFilter, required: true},
	{name: "time-based paging", run: checkWalkByTime, required: true},
	{name: "GET /orgs", run: checkOrgs},
	{name: "GET /assets", run: checkAssets},
	{name: "GET /pentests", run: checkPentests},
	{name: "GET /webhooks", run: checkWebhooks},
	{name: "GET /engagements", run: ifRouteExists(checkEngagements)},
	{name: "GET /engagement_findings", run: ifRouteExists(checkEngagementFindings), required: true},
	{name: "engagement finding fields", run: ifRouteExists(checkEngagementFindingFields), required: true},
	{name: "GET /dast/targets", run: ifRouteExists(checkDASTTargets)},
	{name: "GET /dast/scans", run: ifRouteExists(checkDASTScans)},
	{name: "GET /dast/findings", run: ifRouteExists(checkDASTFindings), required: true},
	{name: "scanner finding fields", run: ifRouteExists(checkDASTFindingFields), required: true},
	{name: "a finding's comments", run: ifRouteExists(checkComments)},
	{name: "filter by state", run: checkStateFilter, required: true},
	{name: "the rate limit's headers", run: checkRateLimit},
}

type verdict string

const (
	ok      verdict = "ok"      // the service does what the SDK assumes
	note    verdict = "note"    // the service differs, but the SDK handles the difference
	skipped verdict = "skipped" // the check could not reach a conclusion
	differs verdict = "DIFFERS" // the SDK could give a wrong result
)

// result is the outcome of a check. Any text from the account must go through [public] before it is added to a result.
type result struct {
	verdict verdict
	text    string
	failed  bool // the check was skipped because a request failed, or the time ran out
}

func (v verdict) because(format string, args ...any) result {
	return result{verdict: v, text: fmt.Sprintf(format, args...)}
}

var tooFewFindings = skipped.because("The organization has too few findings for this check.")

// failed returns the result of a check whose last request has just returned an error.
func (a *account) failed(ctx context.Context) result {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return failure("the limit of %d minutes was reached", maxMinutes)
	case ctx.Err() != nil:
		return skipped.because("Not checked, because the limit of %d requests was reached.", maxRequests)
	case a.last.StatusCode/100 == 2 && a.last.Err == nil:
		return differs.because("GET %s returned %s. Such calls will fail.", a.last.Route, a.lastOutcome())
	}
	return failure("GET %s returned %s", a.last.Route, a.lastOutcome())
}

// failure returns the result of a check that was cut short by a failed request or by the time limit.
func failure(format string, args ...any) result {
	return result{verdict: skipped, text: "Not checked, because " + fmt.Sprintf(format, args...) + ".", failed: true}
}

// queryFailed is like [account.failed], but for a list request with a query that the SDK relies on. If the service
// rejected the query, the verdict is DIFFERS, and consequence tells the user what that breaks.
func (a *account) queryFailed(ctx context.Context, err error, query, consequence string) result {
	if errors.Is(err, ptaas.ErrBadRequest) || errors.Is(err, ptaas.ErrUnprocessable) {
		return differs.because("GET %s returned %s for %s. %s", a.last.Route, a.lastOutcome(), query, consequence)
	}
	return a.failed(ctx)
}

// publicWord matches field names and enum values, but not ids, URLs or sentences.
var publicWord = regexp.MustCompile(`^([A-Za-z]{1,16}\d{0,3}([_.][A-Za-z]{1,16}\d{0,3}){0,5}|\d{1,4})$`)

// public formats a list of field names or enum values for the report. It hides any word that doesn't look like a field
// name or an enum value, because that word could be private.
func public(words []string) string {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = word
		if !publicWord.MatchString(word) {
			shown[i] = "(not shown)"
		}
	}
	slices.Sort(shown)
	return strings.Join(slices.Compact(shown), ", ")
}
