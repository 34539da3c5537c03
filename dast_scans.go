package ptaas

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/wait"
)

// DASTScansService starts, schedules and reads the scanner's scans.
type DASTScansService struct{ client *Client }

// DASTScan is one run of the scanner against a target.
type DASTScan struct {
	ID        string         `json:"id"`
	TargetID  string         `json:"target_id"`
	Status    DASTScanStatus `json:"status" case:"lower"`
	StartedAt time.Time      `json:"started_at,omitzero"`
	// CompletedAt can be set on a scan that is still queued, so use Status to tell whether a scan has ended.
	CompletedAt time.Time `json:"completed_at,omitzero"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue omits Extra when the value is logged directly with slog. See [Secret] for the limits.
func (s DASTScan) LogValue() slog.Value {
	type plain DASTScan
	s.Extra = nil
	return slog.AnyValue(plain(s))
}

// DASTScanStatus is the status of a scan. The client converts the statuses in responses to lower case.
type DASTScanStatus string

// The statuses of a scan. The last four are final.
const (
	DASTScanStatusQueued              DASTScanStatus = "queued"
	DASTScanStatusStarted             DASTScanStatus = "started"
	DASTScanStatusPausing             DASTScanStatus = "pausing"
	DASTScanStatusPaused              DASTScanStatus = "paused"
	DASTScanStatusResuming            DASTScanStatus = "resuming"
	DASTScanStatusCanceling           DASTScanStatus = "canceling"
	DASTScanStatusUnderReview         DASTScanStatus = "under_review"
	DASTScanStatusFinishingUp         DASTScanStatus = "finishing_up"
	DASTScanStatusCompleted           DASTScanStatus = "completed"
	DASTScanStatusCompletedWithErrors DASTScanStatus = "completed_with_errors"
	DASTScanStatusFailed              DASTScanStatus = "failed"
	DASTScanStatusCanceled            DASTScanStatus = "canceled"
)

// IsFinal reports whether a scan with this status has ended, successfully or not. An unknown status is not final.
func (s DASTScanStatus) IsFinal() bool {
	switch s {
	case DASTScanStatusCompleted, DASTScanStatusCompletedWithErrors, DASTScanStatusFailed, DASTScanStatusCanceled:
		return true
	default:
		return false
	}
}

// DASTScanListOptions are the options of [DASTScansService.List].
type DASTScanListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`

	TargetID string `url:"target,omitempty"`
}

// DASTSchedule is a plan to scan a target, either once or repeatedly.
type DASTSchedule struct {
	// ID has the same prefix as a scan's ID, but no known route accepts it.
	ID       string `json:"id"`
	TargetID string `json:"target_id"`
	// At is the time of the first scan.
	At time.Time `json:"date_time,omitzero"`
	// Recurrence is empty for a single scan.
	Recurrence DASTRecurrence `json:"recurrence"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue omits Extra when the value is logged directly with slog. See [Secret] for the limits.
func (s DASTSchedule) LogValue() slog.Value {
	type plain DASTSchedule
	s.Extra = nil
	return slog.AnyValue(plain(s))
}

// DASTRecurrence is how often a scheduled scan is repeated.
type DASTRecurrence string

// The recurrences that you can request. A response can also have HOURLY or DAILY.
const (
	DASTRecurrenceWeekly    DASTRecurrence = "WEEKLY"
	DASTRecurrenceMonthly   DASTRecurrence = "MONTHLY"
	DASTRecurrenceQuarterly DASTRecurrence = "QUARTERLY"
)

// DASTScheduleParams describe a schedule to create.
type DASTScheduleParams struct {
	// At is the time of the first scan, and is required.
	At time.Time
	// Recurrence is empty for a single scan.
	Recurrence DASTRecurrence
}

type scheduleBody struct {
	At         time.Time `json:"date_time"`
	Recurrence string    `json:"recurrence,omitzero"`
}

func (p DASTScheduleParams) body() scheduleBody {
	return scheduleBody{p.At.UTC(), strings.ToUpper(strings.TrimSpace(string(p.Recurrence)))}
}

// List returns a pager over the organization's scans. The options may be nil.
//
// Route: GET /dast/scans.
func (s *DASTScansService) List(options *DASTScanListOptions, opts ...CallOption) *Pager[DASTScan] {
	o := valueOf(options)
	pager := list[DASTScan](s.client, o, opts, "/dast/scans")
	return pager.checking(s.client.exists("TargetID", o.TargetID, "/dast/targets/{target_id}"))
}

// Get returns one scan.
//
// Route: GET /dast/scans/{scan_id}.
func (s *DASTScansService) Get(ctx context.Context, id string, opts ...CallOption) (*DASTScan, error) {
	return get[DASTScan](ctx, s.client.newRequest(opts, http.MethodGet, "/dast/scans/{scan_id}", id))
}

// Start queues a scan of a target. The client's own retries never start a second scan. The API has no way to cancel a
// scan, so if the error matches [ErrMaybeApplied], list the target's scans before you repeat the call.
//
// Route: POST /dast/targets/{target_id}/scans.
func (s *DASTScansService) Start(ctx context.Context, targetID string, opts ...CallOption) (*DASTScan, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/dast/targets/{target_id}/scans", targetID)
	return write[DASTScan](ctx, r, fetchedFrom("/dast/scans/{scan_id}"))
}

// Schedule schedules scans of a target. The client's own retries never create a second schedule. The API has no way to
// list or delete schedules, so your program cannot undo this call. If the error matches [ErrMaybeApplied], you have to
// look in the web application to see whether the schedule was created.
//
// Route: POST /dast/targets/{target_id}/scheduled_scans.
func (s *DASTScansService) Schedule(
	ctx context.Context,
	targetID string,
	params DASTScheduleParams,
	opts ...CallOption,
) (*DASTSchedule, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/dast/targets/{target_id}/scheduled_scans", targetID)
	if params.At.IsZero() {
		r = r.invalidIf(errors.New("the field At is required: set it to the time of the first scan"))
	}
	return write[DASTSchedule](ctx, r.withJSON(params.body()), objectRoute{})
}

// scanPollInterval leaves most of the rate limit free, even while several scans are waited for.
const scanPollInterval = 20 * time.Second

// maxStray404s is how many 404s in a row Wait tolerates for a scan that it has already seen.
const maxStray404s = 2

// Wait polls a scan every 20 seconds until its status is final, and returns the scan. The error is nil only if the
// status is completed. If the scan failed, was canceled or completed with errors, Wait returns both the scan and an
// error that names the status.
//
// A scan can take hours or stay paused, so give ctx a deadline. If ctx ends or a read fails, Wait returns nil and an
// error that names the last status, and it is safe to call again. Once it has seen the scan, it tolerates two 404s in a
// row.
//
// Route: GET /dast/scans/{scan_id}.
func (s *DASTScansService) Wait(ctx context.Context, id string, opts ...CallOption) (*DASTScan, error) {
	clock := s.client.cfg.Clock
	var last *DASTScan
	stray404s := 0
	for {
		scan, err := s.Get(ctx, id, opts...) // It fails at once if ctx has ended.
		switch {
		case scan == nil && last == nil:
			return nil, err
		case scan == nil:
			stray404s++
			if !is404(err) || stray404s > maxStray404s {
				return nil, fmt.Errorf("%w; the scan's last status was %q", err, last.Status)
			}
		case scan.Status == DASTScanStatusCompleted:
			return scan, err
		case scan.Status.IsFinal():
			return scan, fmt.Errorf("ptaas: the scan %q did not complete cleanly: its status is %s", id, scan.Status)
		case scan.Status == "" && err != nil: // The status is unreadable.
			return scan, err
		default:
			last = scan
			stray404s = 0
		}
		clock.Sleep(ctx, wait.Sleep{Until: clock.Now().Add(scanPollInterval), IsPoll: true})
	}
}

// is404 is true for a gateway's 404 too, even if it is a web page.
func is404(err error) bool {
	response, ok := errors.AsType[*APIError](err)
	return ok && response.StatusCode == http.StatusNotFound
}

func (s *DASTScan) resourceID() string     { return s.ID }
func (s *DASTSchedule) resourceID() string { return s.ID }
