package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
)

// maxRequests counts retries too. It leaves some of a minute's 100 reads to the user's other programs.
const maxRequests = 70

// maxMinutes bounds the whole run, with its waits for the rate limit.
const maxMinutes = 5

// account is what the checks work on. They run one at a time.
type account struct {
	client *ptaas.Client
	// findings are those of the first page that have an id, and header came with that page.
	findings []*ptaas.Finding
	header   http.Header
	// hasMoreFindings is true if that page was not the last.
	hasMoreFindings bool

	requests   int
	last       ptaas.Attempt
	unreadable []string // the fields that could not be read during the current check
}

// newAccount returns an account that calls stop when it has used up its requests.
func newAccount(service []ptaas.Option, stderr io.Writer, stop func()) (*account, error) {
	a := &account{}
	observe := func(_ context.Context, attempt ptaas.Attempt) {
		if attempt.Remaining == 0 { // It is 0 after a refusal too.
			fmt.Fprintln(stderr, "ptaas-check: waiting for the rate limit")
		}
		a.last = attempt
		a.requests++
		if a.requests == maxRequests {
			stop()
		}
	}
	client, err := ptaas.NewClient(append(service,
		ptaas.WithUserAgent("ptaas-check"),
		ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 2}), // A route that is down must not use up the requests.
		ptaas.WithDecodeErrorHandler(func(e *ptaas.DecodeError) { a.unreadable = append(a.unreadable, e.Field) }),
		ptaas.WithObserver(observe),
	)...)
	a.client = client
	return a, err
}

// open chooses the organization, and reads its first page of findings.
func (a *account) open(ctx context.Context, orgName string) error {
	orgs, err := a.listOrgs(ctx) // It needs no organization token, so it shows which variable is wrong.
	if err != nil {
		return err
	}
	suspect := `PTAAS_ORG_TOKEN: "ptaas-check -env" prints a good one`
	if orgName != "" || strings.TrimSpace(os.Getenv("PTAAS_ORG_TOKEN")) == "" {
		org, err := a.chooseOrg(ctx, orgName, orgs)
		if err != nil {
			return err
		}
		a.client = a.client.ForOrg(org)
		suspect = "PTAAS_API_TOKEN: the organization's token was not accepted for its user. Choose another organization with -org"
	}

	var response ptaas.Response
	page, err := a.client.Findings.List(nil).Page(ctx, ptaas.WithResponse(&response))
	if a.last.StatusCode == http.StatusNotFound { // The address has worked for /orgs, and a stale token can give 404.
		return fmt.Errorf("GET /findings gave status 404. Check %s", suspect)
	}
	if err != nil {
		return a.explain("GET /findings", suspect)
	}
	a.header = response.Header
	a.hasMoreFindings = page.NextCursor != ""
	a.findings = slices.DeleteFunc(page.Items, func(f *ptaas.Finding) bool { return f.ID == "" })
	return nil
}

// chooseOrg returns the organization that has an id or a name, or the first of those listed if the name is empty.
func (a *account) chooseOrg(ctx context.Context, name string, listed []*ptaas.Org) (*ptaas.Org, error) {
	org := listed[0]
	if name != "" {
		var err error
		org, err = a.client.Orgs.Find(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("-org: %w\nThe organizations are:%s", err, nameEach(listed))
		}
	}
	if org.Token == "" {
		return nil, errors.New("GET /orgs gives no token for the organization")
	}
	return org, nil
}

// listOrgs returns at least one organization, or an error.
func (a *account) listOrgs(ctx context.Context) ([]*ptaas.Org, error) {
	var orgs []*ptaas.Org
	for page, err := range a.client.Orgs.List(nil).Pages(ctx) {
		if err != nil {
			return nil, a.explain("GET /orgs", "PTAAS_API_TOKEN, and PTAAS_REGION: a token works in only one region")
		}
		orgs = append(orgs, page.Items...)
	}
	if len(orgs) == 0 {
		return nil, errors.New("GET /orgs lists no organization. Check PTAAS_API_TOKEN")
	}
	return orgs, nil
}

// explain returns the error of the request that has just failed, and names the variable that is likely
// wrong. It goes by the status alone, because the service's message may be missing, or private.
func (a *account) explain(route, ifRefused string) error {
	suspect := "PTAAS_BASE_URL (or PTAAS_BASE_URL_EU, with PTAAS_REGION=eu), and that the service can be reached"
	switch a.last.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		suspect = ifRefused
	case http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		suspect = "PTAAS_VENDOR, which is the word in application/vnd.<word>.v2+json"
	}
	return fmt.Errorf("%s gave %s. Check %s", route, a.lastOutcome(), suspect)
}

// lastOutcome describes the last response in words that hold nothing private.
func (a *account) lastOutcome() string {
	switch {
	case a.last.Err != nil:
		return "no whole response"
	case a.last.StatusCode/100 == 2:
		return fmt.Sprint("status ", a.last.StatusCode, ", with a body that the SDK cannot use")
	}
	return fmt.Sprint("status ", a.last.StatusCode)
}

func nameEach(orgs []*ptaas.Org) string {
	var lines strings.Builder
	for _, org := range orgs {
		fmt.Fprintf(&lines, "\n  %q  %q", org.ID, org.Name)
	}
	return lines.String()
}
