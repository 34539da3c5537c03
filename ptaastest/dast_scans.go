package ptaastest

import (
	"fmt"
	"net/http"
	"time"

	"github.com/ptaas/ptaas"
)

type dastScan struct {
	owned
	dastScanJSON
}

func (*dastScan) noun() string { return "scan" }

type dastScanJSON struct {
	ID          string   `json:"id"`
	TargetID    string   `json:"target_id"`
	Status      string   `json:"status"`
	StartedAt   nullable `json:"started_at"`
	CompletedAt nullable `json:"completed_at"`
}

// FinishDASTScan completes a scan that was started through the API. Pass the findings that the scan should report.
//
// A finding with an empty or new ID is added as [Org.AddDASTFinding] would add it, and DAST_FINDING_DETECTED is sent. A
// finding with an existing ID counts as found again: only its ScanIDs and LastFoundAt change, and no event is sent. The
// exception is an existing finding that had been fixed. It is reopened, and DAST_FINDING_DETECTED is sent again.
func (o *Org) FinishDASTScan(id string, found ...ptaas.DASTFinding) {
	o.s.test.Helper()
	o.s.do("FinishDASTScan", func() error {
		scan, err := find[*dastScan](o, id)
		if err != nil {
			return err
		}
		if err := scan.checkCanFinish(found); err != nil {
			return err
		}
		now := o.s.clock.stamp()
		for _, f := range found {
			if err := scan.noteFound(f, now); err != nil {
				return err
			}
		}
		scan.Status = "completed"
		scan.CompletedAt = timestamp(now)
		return nil
	})
}

// checkCanFinish validates the scan and its findings up front, so that a failure changes nothing.
func (scan *dastScan) checkCanFinish(found []ptaas.DASTFinding) error {
	if scan.Status != "queued" {
		return fmt.Errorf("the scan %q has already finished", scan.ID)
	}
	var newIDs []string
	for _, f := range found {
		if known, err := find[*dastFinding](scan.org, f.ID); err == nil {
			f.TargetID = known.TargetID
		} else {
			newIDs = append(newIDs, f.ID)
		}
		if f.TargetID != "" && f.TargetID != scan.TargetID {
			return fmt.Errorf("the scan belongs to the target %q, but a finding belongs to %q", scan.TargetID, f.TargetID)
		}
		if err := checkExtra[ptaas.DASTFinding](f.Extra); err != nil {
			return err
		}
	}
	return scan.org.s.ids.checkFree(newIDs)
}

// noteFound records that the scan found a finding, and adds or reopens the finding if necessary.
func (scan *dastScan) noteFound(given ptaas.DASTFinding, now time.Time) error {
	f, err := find[*dastFinding](scan.org, given.ID)
	isDetected := err != nil || f.State == ptaas.FindingStateValidFix
	if err != nil {
		given.TargetID = scan.TargetID
		f, err = scan.org.addDASTFinding(given)
		if err != nil {
			return err
		}
	} else if isDetected {
		f.State = ptaas.FindingStateNeedFix
	}
	change(f, func() {
		f.ScanIDs = append(f.ScanIDs, scan.ID)
		f.LastFoundAt = now
	})
	if isDetected {
		f.announce(ptaas.EventDASTFindingDetected)
	}
	return nil
}

func showDASTScan(scan *dastScan) itemJSON { return item(scan.dastScanJSON, "") }

func listDASTScans(c *call) *reply {
	l := newListing[*dastScan](c, 10)
	l.equal("target", func(scan *dastScan) string { return scan.TargetID })
	return l.page(tableOf[*dastScan](c.org), showDASTScan)
}

func getDASTScan(_ *call, scan *dastScan) *reply { return newReply(http.StatusOK, showDASTScan(scan)) }

// startDASTScan sets both started_at and completed_at on the queued scan, as the published sample does.
func startDASTScan(c *call, t *dastTarget) *reply {
	now := timestamp(c.s.clock.instant())
	scan := &dastScan{c.org.own(), dastScanJSON{c.s.ids.next("dsc_"), t.ID, "queued", now, now}}
	insert(scan.ID, scan)
	return getDASTScan(c, scan)
}

// scheduleDASTScan validates a schedule and returns it. It stores nothing, because no route reads a schedule back, and
// it never starts a scan.
func scheduleDASTScan(c *call, t *dastTarget) *reply {
	var body struct {
		DateTime   string `json:"date_time"`
		Recurrence string `json:"recurrence"`
	}
	if rejection := c.readJSON(&body); rejection != nil {
		return rejection
	}
	at, err := time.Parse(time.RFC3339, body.DateTime)
	var v validation
	v.check(err == nil, "date_time is required, and must look like %s", epoch.Format(time.RFC3339))
	if body.Recurrence != "" {
		v.oneOf("recurrence", body.Recurrence, []string{"WEEKLY", "MONTHLY", "QUARTERLY"})
	}
	if rejection := v.rejection(); rejection != nil {
		return rejection
	}
	return newReply(http.StatusOK, item(struct {
		ID         string   `json:"id"`
		TargetID   string   `json:"target_id"`
		DateTime   nullable `json:"date_time"`
		Recurrence nullable `json:"recurrence"`
	}{c.s.ids.next("dsc_"), t.ID, timestamp(at), nullable(body.Recurrence)}, ""))
}
