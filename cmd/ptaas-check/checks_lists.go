package main

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas"
)

// These checks read a page of a list, and then one of its items.

func checkOrgs(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Orgs.List(nil), nil, nil)
}

func checkAssets(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Assets.List(nil), a.client.Assets.Get, nil)
}

func checkPentests(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Pentests.List(nil), a.client.Pentests.Get, nil)
}

func checkWebhooks(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Webhooks.List(nil), a.client.Webhooks.Get, nil)
}

func checkEngagements(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.Engagements.List(nil), a.client.Engagements.Get, nil)
}

func checkDASTTargets(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.DASTTargets.List(nil), a.client.DASTTargets.Get, nil)
}

func checkDASTScans(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.DASTScans.List(nil), a.client.DASTScans.Get, nil)
}

func checkFindings(ctx context.Context, a *account) result {
	get := func(ctx context.Context, id string, _ ...ptaas.CallOption) (*ptaas.Finding, error) {
		return a.client.Findings.Get(ctx, id, nil)
	}
	return checkList(ctx, a, a.client.Findings.List(nil), get, func(f *ptaas.Finding) *ptaas.Finding { return f })
}

func checkEngagementFindings(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.EngagementFindings.List(nil), a.client.EngagementFindings.Get, (*ptaas.EngagementFinding).AsFinding)
}

func checkDASTFindings(ctx context.Context, a *account) result {
	return checkList(ctx, a, a.client.DASTFindings.List(nil), a.client.DASTFindings.Get, (*ptaas.DASTFinding).AsFinding)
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
	return checkItems(ctx, a, comments, func(ctx context.Context, id string, _ ...ptaas.CallOption) (*ptaas.Comment, error) {
		return a.client.Comments.Get(ctx, findingID, id)
	}, nil)
}

// later adapts a check of a route that a deployment may lack.
func later(check func(context.Context, *account) result) func(context.Context, *account) result {
	return func(ctx context.Context, a *account) result {
		r := check(ctx, a)
		if r.status == http.StatusForbidden || r.status == http.StatusNotFound {
			return note.because("GET %s gave status %d. This account cannot use that route, and the rest of the SDK works without it.", a.last.Route, r.status)
		}
		return r
	}
}

type getFunc[T any] func(context.Context, string, ...ptaas.CallOption) (*T, error)

// checkList checks a page and one item. Get is nil if no route gets an item, and asFinding is nil
// unless the items are findings.
func checkList[T any](ctx context.Context, a *account, list *ptaas.Pager[T], get getFunc[T], asFinding func(*T) *ptaas.Finding) result {
	page, err := list.Page(ctx)
	if err != nil {
		return a.failed(ctx)
	}
	return checkItems(ctx, a, page.Items, get, asFinding)
}

func checkItems[T any](ctx context.Context, a *account, items []*T, get getFunc[T], asFinding func(*T) *ptaas.Finding) result {
	if len(items) == 0 {
		return skipped.because("The list is empty, so no item was checked.")
	}
	r := ok.because("Items read: %d.", len(items))
	switch id := summarize(items[0]).ID; {
	case id == "":
		r = differs.because("An item has no id. The SDK cannot tell such items apart.")
	case get != nil:
		if item, err := get(ctx, id); err != nil {
			r = a.failed(ctx)
		} else {
			items = append(items, item)
		}
	}

	var newFields, unranked, newStates []string
	for _, item := range items {
		newFields = slices.AppendSeq(newFields, maps.Keys(summarize(item).Extra))
		if asFinding == nil {
			continue
		}
		f := asFinding(item)
		if f.Severity != "" && f.Severity.Rank() == 0 {
			unranked = append(unranked, string(f.Severity))
		}
		if known, _ := ptaas.ParseFindingState(string(f.State)); known != f.State {
			newStates = append(newStates, string(f.State))
		}
	}
	switch {
	case len(a.unreadable) > 0:
		return differs.because("These fields cannot be read: %s. They are left empty, with a DecodeError.", public(a.unreadable))
	case len(unranked) > 0:
		return differs.because("These severities have no rank: %s. A test with AtLeast drops such findings.", public(unranked))
	}
	return r.withNote("New states, which count as open: ", newStates).withNote("New fields, which are kept in Extra: ", newFields)
}

// withNote adds a list of words to a result, unless that is empty.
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

// checkFields looks for a field that the service has renamed or dropped. The SDK would read that as
// empty, with no error.
func checkFields(path string, needed ...string) func(context.Context, *account) result {
	return func(ctx context.Context, a *account) result {
		page, err := ptaas.NewPager[map[string]json.RawMessage](a.client, path, nil).Page(ctx)
		switch {
		case err != nil:
			return a.failed(ctx)
		case len(page.Items) == 0:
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
			return differs.because("No item of GET %s has: %s. The SDK leaves such a field empty, with no error.", path, public(absent))
		}
		return ok.because("They have: %s.", public(needed))
	}
}
