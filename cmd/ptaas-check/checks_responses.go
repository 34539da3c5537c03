package main

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/ptaas/ptaas"
)

// These checks are of what Changes, watch and the rate limiter expect in a response.

func checkDate(_ context.Context, a *account) result {
	if _, err := http.ParseTime(a.header.Get("Date")); err != nil {
		return differs.because("The response has no Date header that can be read. Changes and watch will fail.")
	}
	return ok.because("The response has one.")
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
	return ok.because("No log entry of %d is later than updated_at.", dated)
}

func checkImageTokens(ctx context.Context, a *account) result {
	if len(a.findings) == 0 {
		return tooFewFindings
	}
	_, err := a.client.Findings.Get(ctx, a.findings[0].ID, &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatToken})
	switch {
	case err == nil:
		return ok.because("Get accepts that format.")
	case !isRefusal(err):
		return a.failed(ctx)
	}
	refused := differs.because("Get gave %s for that format. watch cannot read single findings.", a.lastOutcome())
	return a.unlessChanged(ctx, a.findings[0], refused)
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
		return ok.because("It gives a 404 with the service's error object, which watch needs to confirm a deletion.")
	case f != nil && f.ID == id:
		return skipped.because("The id that was made up belongs to a finding.")
	case f != nil || isRefusal(err):
		return differs.because("It gives status %d, and not a 404 with the service's error object. "+
			"watch will deliver no deletion.", a.last.StatusCode)
	}
	return a.failed(ctx)
}

// withOtherEnding changes the last three characters of an id, and keeps its form.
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

// isRefusal reports whether the service refused this very request, and would do so again.
func isRefusal(err error) bool {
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
		return note.because("The response lacks them. The SDK slows down only once requests are refused.")
	case limit != 100:
		return note.because("The limit is %d reads a minute, and not 100. The SDK follows the headers.", limit)
	}
	return ok.because("The limit is 100 reads a minute.")
}
