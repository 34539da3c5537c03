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

// maxRequests includes retries. The service allows 100 reads a minute, so this leaves some for the user's other
// programs.
const maxRequests = 70

// maxMinutes limits the whole run, including waits for the rate limit.
const maxMinutes = 5

// account is the state that the checks share. The checks run one at a time, so it needs no lock.
type account struct {
	client *ptaas.Client
	// findings is the first page of findings, without any that have no id. header is that page's response header.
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
		if attempt.Remaining == 0 { // It is also 0 after a rate limited response.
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
		// Retry only once, so that a route that is down does not use up maxRequests.
		ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 2}),
		ptaas.WithDecodeErrorHandler(func(e *ptaas.DecodeError) { a.unreadable = append(a.unreadable, e.Field) }),
		ptaas.WithObserver(observe),
	)...)
	a.client = client
	return a, err
}

// open chooses the organization, and reads its first page of findings.
func (a *account) open(ctx context.Context, orgName string) error {
	// This needs no organization token, so a failure here narrows down which variable is wrong.
	orgs, err := a.listOrgs(ctx)
	if err != nil {
		return err
	}
	suspect := `PTAAS_ORG_TOKEN: run "ptaas-check -env" to get a valid token`
	if orgName != "" || strings.TrimSpace(os.Getenv("PTAAS_ORG_TOKEN")) == "" {
		org, err := a.chooseOrg(ctx, orgName, orgs)
		if err != nil {
			return err
		}
		a.client = a.client.ForOrg(org)
		suspect = "PTAAS_API_TOKEN: the organization's token was rejected for this user. Choose another organization with -org"
	}

	var response ptaas.Response
	page, err := a.client.Findings.List(nil).Page(ctx, ptaas.WithResponse(&response))
	// The base URL worked for /orgs, so suspect the token: a stale token can cause a 404.
	if a.last.StatusCode == http.StatusNotFound {
		return fmt.Errorf("GET /findings returned status 404. Check %s", suspect)
	}
	if err != nil {
		return a.explain("GET /findings", suspect)
	}
	a.header = response.Header
	a.hasMoreFindings = page.NextCursor != ""
	a.findings = slices.DeleteFunc(page.Items, func(f *ptaas.Finding) bool { return f.ID == "" })
	return nil
}

// chooseOrg returns the organization with the given id or name. If name is empty, it returns the first in listed.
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
		return nil, errors.New("GET /orgs returned no token for the organization")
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
		return nil, errors.New("GET /orgs returned no organizations. Check PTAAS_API_TOKEN")
	}
	return orgs, nil
}

// explain returns an error for the request that has just failed, naming the variable that is probably wrong. It uses
// only the status code, because the service's error message may be missing or contain private data.
func (a *account) explain(route, ifRejected string) error {
	suspect := "PTAAS_BASE_URL (or PTAAS_BASE_URL_EU, with PTAAS_REGION=eu), and that the service can be reached"
	switch a.last.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		suspect = ifRejected
	case http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		suspect = "PTAAS_VENDOR, which is the vendor name in application/vnd.<vendor>.v2+json"
	}
	return fmt.Errorf("%s returned %s. Check %s", route, a.lastOutcome(), suspect)
}

// lastOutcome describes the last response without revealing anything private.
func (a *account) lastOutcome() string {
	switch {
	case a.last.Err != nil:
		return "no complete response"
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
