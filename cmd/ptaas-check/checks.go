package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// checks are in the order of the report. Those that matter most come first, in case the requests run out.
var checks = []struct {
	name string
	run  func(context.Context, *account) result
}{
	{"GET /findings", checkFindings},
	{"a finding's fields", checkFields("/findings", "id", "title", "state", "severity", "created_at", "updated_at")},
	{"paging", checkPaging},
	{"the Date header", checkDate},
	{"sort by updated_at", checkSort(updatedAt)},
	{"sort by created_at", checkSort(createdAt)},
	{"filter by updated_at", checkTimeFilter(updatedAt)},
	{"filter by created_at", checkTimeFilter(createdAt)},
	{"logs and updated_at", checkLogs},
	{"images as tokens", checkImageTokens},
	{"an unknown id", checkUnknownID},
	{"filter by severity", checkSeverityFilter},
	{"GET /orgs", checkOrgs},
	{"GET /assets", checkAssets},
	{"GET /pentests", checkPentests},
	{"GET /webhooks", checkWebhooks},
	{"GET /engagements", later(checkEngagements)},
	{"GET /engagement_findings", later(checkEngagementFindings)},
	{"their fields", later(checkFields("/engagement_findings", "id", "title", "state", "severity"))},
	{"GET /dast/targets", later(checkDASTTargets)},
	{"GET /dast/scans", later(checkDASTScans)},
	{"GET /dast/findings", later(checkDASTFindings)},
	{"their fields", later(checkFields("/dast/findings", "id", "title", "state", "severity"))},
	{"a finding's comments", later(checkComments)},
	{"filter by state", checkStateFilter},
	{"the rate limit's headers", checkRateLimit},
}

type verdict string

const (
	ok      verdict = "ok"      // the service does what the SDK assumes
	note    verdict = "note"    // it differs, and the SDK copes
	skipped verdict = "skipped" // there is no telling
	differs verdict = "DIFFERS" // the SDK could give a wrong result
)

// result is a line of the report. Text from the account gets into it only through [public].
type result struct {
	verdict verdict
	text    string
	status  int // of the request that failed, if that is why the check was skipped
}

func (v verdict) because(format string, args ...any) result {
	return result{verdict: v, text: fmt.Sprintf(format, args...)}
}

var tooFewFindings = skipped.because("The organization has too few findings to tell.")

// failed returns the result of a check whose last request has just returned an error.
func (a *account) failed(ctx context.Context) result {
	switch {
	case ctx.Err() != nil:
		return skipped.because("Not checked, because the limit of %d requests was reached.", maxRequests)
	case a.last.StatusCode/100 == 2 && a.last.Err == nil:
		return differs.because("GET %s gave %s. Such calls will fail.", a.last.Route, a.lastOutcome())
	}
	r := skipped.because("Not checked, because GET %s gave %s.", a.last.Route, a.lastOutcome())
	r.status = a.last.StatusCode
	return r
}

// publicWord matches the name of a field or the value of an enum, and no id, URL or sentence.
var publicWord = regexp.MustCompile(`^([A-Za-z]{1,16}\d{0,3}([_.][A-Za-z]{1,16}\d{0,3}){0,5}|\d{1,4})$`)

// public lists names of fields or values of enums, and leaves out any that could be something else.
func public(words []string) string {
	shown := make([]string, len(words))
	for i, word := range words {
		if shown[i] = word; !publicWord.MatchString(word) {
			shown[i] = "(not shown)"
		}
	}
	slices.Sort(shown)
	return strings.Join(slices.Compact(shown), ", ")
}
