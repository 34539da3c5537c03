package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
)

// These checks read a page of a list, and then one of its items.

func checkOrgs(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Orgs.List(nil), nil)
}

func checkAssets(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Assets.List(nil), a.client.Assets.Get)
}

func checkPentests(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Pentests.List(nil), a.client.Pentests.Get)
}

func checkWebhooks(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Webhooks.List(nil), a.client.Webhooks.Get)
}

func checkEngagements(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Engagements.List(nil), a.client.Engagements.Get)
}

func checkDASTTargets(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.DASTTargets.List(nil), a.client.DASTTargets.Get)
}

func checkDASTScans(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.DASTScans.List(nil), a.client.DASTScans.Get)
}

func checkFindings(ctx context.Context, a *account) result {
	get := func(ctx context.Context, id string, _ ...ptaas.CallOption) (*ptaas.Finding, error) {
		return a.client.Findings.Get(ctx, id, nil)
	}
	return checkFindingList(ctx, a, a.client.Findings.List(nil), get, func(f *ptaas.Finding) *ptaas.Finding { return f })
}

func checkEngagementFindings(ctx context.Context, a *account) result {
	findings := a.client.EngagementFindings
	return checkFindingList(ctx, a, findings.List(nil), findings.Get, (*ptaas.EngagementFinding).AsFinding)
}

func checkDASTFindings(ctx context.Context, a *account) result {
	findings := a.client.DASTFindings
	return checkFindingList(ctx, a, findings.List(nil), findings.Get, (*ptaas.DASTFinding).AsFinding)
}

func checkComments(ctx context.Context, a *account) result {
	if len(a.findings) == 0 {
		return tooFewFindings
	}
	findingID := a.findings[0].ID
	comments, err := a.client.Comments.List(ctx, findingID)
	if err != nil {
		return a.failed(ctx)
	}
	get := func(ctx context.Context, id string, _ ...ptaas.CallOption) (*ptaas.Comment, error) {
		return a.client.Comments.Get(ctx, findingID, id)
	}
	return checkItems(ctx, a, comments, get)
}

// ifRouteExists wraps the check of a route that a deployment may not have, or that the user may not be allowed to read.
// It turns a 403 or 404 into a note.
func ifRouteExists(check func(context.Context, *account) result) func(context.Context, *account) result {
	return func(ctx context.Context, a *account) result {
		r := check(ctx, a)
		status := a.last.StatusCode
		isUnavailable := status == http.StatusForbidden || status == http.StatusNotFound
		// The list request succeeded, so this account does use the route.
		isOfOneFinding := strings.HasSuffix(a.last.Route, "finding_id}")
		if r.failed && isUnavailable && !isOfOneFinding {
			return note.because("GET %s returned status %d. "+
				"This account cannot use that route, but the rest of the SDK works without it.", a.last.Route, status)
		}
		return r
	}
}

// getFunc gets an item by its id. It is nil if the API has no route for that.
type getFunc[T any] func(context.Context, string, ...ptaas.CallOption) (*T, error)

// checkList checks a page and its first item.
func checkList[T any](ctx context.Context, a *account, list *ptaas.Pager[T], get getFunc[T]) result {
	page, err := list.Page(ctx)
	if err != nil {
		return a.failed(ctx)
	}
	return checkItems(ctx, a, page.Items, get)
}

func checkItems[T any](ctx context.Context, a *account, items []*T, get getFunc[T]) result {
	items, r := getFirst(ctx, items, get, func(string, error) result { return a.failed(ctx) })
	return withFields(a, r, items)
}

// checkFindingList is like [checkList], but for findings of any kind. It also checks their severities and states.
func checkFindingList[T any](
	ctx context.Context, a *account, list *ptaas.Pager[T], get getFunc[T], asFinding func(*T) *ptaas.Finding,
) result {
	page, err := list.Page(ctx)
	if err != nil {
		return a.failed(ctx)
	}
	items, r := getFirst(ctx, page.Items, get, func(id string, err error) result { return getFailed(ctx, a, list, id, err) })

	var unranked, newStates []string
	for _, item := range items {
		f := asFinding(item)
		if f.Severity != "" && f.Severity.Rank() == 0 {
			unranked = append(unranked, string(f.Severity))
		}
		known, _ := ptaas.ParseFindingState(string(f.State))
		if known != f.State {
			newStates = append(newStates, string(f.State))
		}
	}
	if len(unranked) > 0 {
		r = differs.because("The SDK does not know these severities: %s. "+
			"They match no Severity constant, and AtLeast always returns true for them.", public(unranked))
	}
	return withFields(a, r.withNote("Unknown states, which the SDK treats as open: ", newStates), items)
}

// getFirst fetches the first item again by its id, and returns items with the fetched item appended.
func getFirst[T any](ctx context.Context, items []*T, get getFunc[T], failed func(id string, err error) result) ([]*T, result) {
	if len(items) == 0 {
		return nil, skipped.because("The list is empty, so no item was checked.")
	}
	id := summarize(items[0]).ID
	if id == "" {
		return items, differs.because("An item has no id. The SDK cannot tell such items apart.")
	}
	passed := ok.because("Items read: %d.", len(items))
	if get == nil {
		return items, passed
	}
	item, err := get(ctx, id)
	if err != nil {
		return items, failed(id, err)
	}
	return append(items, item), passed
}

// getFailed is like [account.failed], but for the GET of a finding that was on the first page of list. After a 404 it
// reads that page again, to find out whether the finding was just deleted or the service behaves differently.
func getFailed[T any](ctx context.Context, a *account, list *ptaas.Pager[T], id string, err error) result {
	if !errors.Is(err, ptaas.ErrNotFound) {
		return a.failed(ctx)
	}
	page, err := list.Page(ctx)
	if err != nil {
		return a.failed(ctx)
	}
	if !slices.ContainsFunc(page.Items, func(item *T) bool { return summarize(item).ID == id }) {
		return changedMeanwhile
	}
	return differs.because("Get returned status 404 for a finding that is still listed. " +
		"Get will fail, and watch cannot confirm a deletion.")
}

// withFields updates a result to report the items' unreadable and unknown fields.
func withFields[T any](a *account, r result, items []*T) result {
	if len(a.unreadable) > 0 {
		return differs.because("These fields cannot be read: %s. "+
			"The SDK leaves them empty and reports a DecodeError.", public(a.unreadable))
	}
	var newFields []string
	for _, item := range items {
		newFields = slices.AppendSeq(newFields, maps.Keys(summarize(item).Extra))
	}
	return r.withNote("Unknown fields, which the SDK keeps in Extra: ", newFields)
}

// withNote appends a heading and a list of words to a result, and turns an ok into a note. It does nothing if there are
// no words.
func (r result) withNote(heading string, words []string) result {
	if len(words) == 0 {
		return r
	}
	if r.verdict == ok {
		r.verdict = note
	}
	r.text += " " + heading + public(words) + "."
	return r
}

// summary has the fields that most resources share, by their JSON names.
type summary struct {
	ID    string                     `json:"id"`
	Extra map[string]json.RawMessage `json:"extra"`
}

func summarize[T any](resource *T) (s summary) {
	data, _ := json.Marshal(resource) // Every resource can be stored as JSON.
	_ = json.Unmarshal(data, &s)
	if comment, isComment := any(resource).(*ptaas.Comment); isComment {
		s.ID = comment.ID // Its JSON name is "token".
	}
	return s
}

// checkFields looks for fields that the service has renamed or removed. The SDK would leave such a field empty without
// reporting an error.
func checkFields(ctx context.Context, a *account, path string, needed ...string) result {
	page, err := ptaas.NewPager[map[string]json.RawMessage](a.client, path, nil).Page(ctx)
	if err != nil {
		return a.failed(ctx)
	}
	if len(page.Items) == 0 {
		return tooFewFindings
	}
	absent := slices.Clone(needed)
	for _, item := range page.Items {
		absent = slices.DeleteFunc(absent, func(name string) bool {
			_, isPresent := (*item)[name]
			return isPresent
		})
	}
	if len(absent) > 0 {
		return differs.because("Every item from GET %s is missing these fields: %s. "+
			"The SDK leaves them empty without reporting an error.", path, public(absent))
	}
	return ok.because("These fields are present: %s.", public(needed))
}

func checkFindingFields(ctx context.Context, a *account) result {
	return checkFields(ctx, a, "/findings", "id", "title", "state", "severity", "created_at", "updated_at")
}

func checkEngagementFindingFields(ctx context.Context, a *account) result {
	return checkFields(ctx, a, "/engagement_findings", "id", "title", "state", "severity")
}

func checkDASTFindingFields(ctx context.Context, a *account) result {
	return checkFields(ctx, a, "/dast/findings", "id", "title", "state", "severity")
}
