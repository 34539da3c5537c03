package main

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/ptaas/ptaas"
)

// These checks cover what Changes, watch and the rate limiter expect to find in a response.

func checkDate(_ context.Context, a *account) result {
	if _, err := http.ParseTime(a.header.Get("Date")); err != nil {
		return differs.because("The response has no valid Date header. Changes and watch will fail.")
	}
	return ok.because("The response has a valid Date header.")
}

func checkLogs(_ context.Context, a *account) result {
	dated := 0
	late := 0
	for _, f := range a.findings {
		for _, entry := range f.Log {
			if f.UpdatedAt.IsZero() || entry.Timestamp.IsZero() {
				continue
			}
			dated++
			if entry.Timestamp.Sub(f.UpdatedAt) > time.Minute {
				late++
			}
		}
	}
	switch {
	case dated == 0:
		return skipped.because("No finding has both a log and an updated_at.")
	case late > 0:
		return differs.because("%d of %d log entries are over a minute later than updated_at. "+
			"Changes misses such edits, and watch sees them only once a day.", late, dated)
	}
	return ok.because("None of the %d log entries is over a minute later than updated_at.", dated)
}

func checkImageTokens(ctx context.Context, a *account) result {
	if len(a.findings) == 0 {
		return tooFewFindings
	}
	_, err := a.client.Findings.Get(ctx, a.findings[0].ID, &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatToken})
	switch {
	case err == nil:
		return ok.because("Get accepts the token image format.")
	case !isRejection(err):
		return a.failed(ctx)
	}
	rejected := differs.because("Get returned %s for the token image format, "+
		"so watch cannot read single findings.", a.lastOutcome())
	return a.unlessChanged(ctx, a.findings[0], rejected)
}

// checkUnknownID asks for a finding that does not exist, as watch does to confirm a deletion.
func checkUnknownID(ctx context.Context, a *account) result {
	if len(a.findings) == 0 {
		return tooFewFindings
	}
	id := withOtherEnding(a.findings[0].ID)
	f, err := a.client.Findings.Get(ctx, id, nil)
	switch {
	case errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway):
		return ok.because("Get returns a 404 with the service's error object, which watch needs to confirm a deletion.")
	case f != nil && f.ID == id:
		return skipped.because("The made-up id happens to belong to a real finding.")
	case f != nil || isRejection(err):
		return differs.because("Get returns status %d instead of a 404 with the service's error object. "+
			"watch will not report any deletions.", a.last.StatusCode)
	}
	return a.failed(ctx)
}

// withOtherEnding changes the last three characters of an id. The result still looks like a valid id.
func withOtherEnding(id string) string {
	changed := []byte(id)
	for i := max(0, len(id)-3); i < len(id); i++ {
		changed[i] = '1'
		if id[i] == '1' {
			changed[i] = '2'
		}
	}
	return string(changed)
}

// isRejection reports whether the service rejected this particular request, so that a retry would fail too.
func isRejection(err error) bool {
	apiErr, isResponse := errors.AsType[*ptaas.APIError](err)
	if !isResponse {
		return false
	}
	switch apiErr.StatusCode {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	}
	return apiErr.StatusCode/100 == 4
}

func checkRateLimit(_ context.Context, a *account) result {
	limit, limitErr := strconv.Atoi(a.header.Get("X-Rate-Limit-Get-Limit"))
	_, remainingErr := strconv.Atoi(a.header.Get("X-Rate-Limit-Remaining"))
	switch {
	case limitErr != nil || remainingErr != nil:
		return note.because("The headers are missing or invalid. The SDK slows down only after a request is rate limited.")
	case limit != 100:
		return note.because("The limit is %d reads a minute instead of 100. The SDK follows the headers.", limit)
	}
	return ok.because("The limit is 100 reads a minute.")
}
