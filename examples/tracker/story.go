package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
)

// playStory runs the demo. It makes a series of changes in a new organization on the fake, and runs the job after each
// change.
func playStory(ctx context.Context, env *program.Env, client *ptaas.Client) error {
	dir, err := os.MkdirTemp("", "ptaas-tracker-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	org := env.Fake.AddOrg("Story Inc")
	j := job{client: client, dir: dir, write: true, out: env.Stdout, orgs: func(o *ptaas.Org) bool { return o.ID == org.OrgID() }}

	xss := org.AddFinding(ptaas.Finding{Title: "Stored XSS", Severity: ptaas.SeverityHigh})
	injection := org.AddFinding(ptaas.Finding{Title: "SQL injection", Severity: ptaas.SeverityCritical})
	mistake := org.AddFinding(ptaas.Finding{Title: "Open redirect", Severity: ptaas.SeverityLow})
	for _, scene := range []struct {
		text, done string
		happen     func()
	}{
		{text: "A pentest finds three vulnerabilities."},
		{text: "A developer fixes the SQL injection.", done: "T-2"},
		{text: "The retest passes.", happen: func() { org.SetFindingState(injection.ID, ptaas.FindingStateValidFix) }},
		{text: "The next pentest still finds the XSS.", happen: func() {
			next := org.AddPentest(ptaas.Pentest{AssetID: xss.AssetID})
			org.CarryOver(xss.ID, next.ID)
		}},
		{text: "A code review and the scanner each find one more.", happen: func() {
			org.AddEngagementFinding(ptaas.EngagementFinding{Title: "Hard-coded key", Severity: ptaas.SeverityHigh})
			org.AddDASTFinding(ptaas.DASTFinding{Title: "Missing HSTS header", Severity: "10"})
		}},
		{text: "The redirect is deleted. No event reports that, but the audit a day later detects it.", happen: func() {
			org.DeleteFinding(mistake.ID)
			env.Fake.Advance(25 * time.Hour)
		}},
	} {
		fmt.Fprintln(env.Stdout, scene.text)
		if scene.happen != nil {
			scene.happen()
		}
		if err := j.run(ctx, scene.done); err != nil {
			return err
		}
	}
	return nil
}
