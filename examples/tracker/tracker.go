package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/atomicfile"
	"github.com/ptaas/ptaas/watch"
)

// This file stands for a real tracker. Each change is on disk before its method returns.

const statusOpen, statusDone, statusRetest, statusClosed = "open", "done", "in retest", "closed"

type ticket struct {
	Key       string `json:"key"`
	Status    string `json:"status"`
	Title     string `json:"title"`
	Severity  string `json:"severity"`
	Asset     string `json:"asset"`
	OrgID     string `json:"org_id"`
	RootID    string `json:"root_id"`
	FindingID string `json:"finding_id"`
	LinkedTo  string `json:"linked_to"`
}

type tracker struct {
	path    string
	out     io.Writer
	tickets []*ticket
}

// openTracker reads the tickets. A file that is missing or empty is a fresh start only if the watcher's
// store is fresh too. Otherwise the old findings would not be delivered again, and their keys would be reused.
func openTracker(path string, storeIsFresh bool, out io.Writer) (*tracker, error) {
	t := &tracker{path: path, out: out, tickets: []*ticket{}}
	data, err := os.ReadFile(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case len(bytes.TrimSpace(data)) > 0:
		if err := json.Unmarshal(data, &t.tickets); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return t, nil
	case storeIsFresh:
		return t, t.write()
	}
	return nil, fmt.Errorf(
		"%s is missing or empty: restore it, or delete the watcher's store to start again with no tickets",
		path,
	)
}

func (tr *tracker) find(match func(*ticket) bool) *ticket {
	if i := slices.IndexFunc(tr.tickets, match); i >= 0 {
		return tr.tickets[i]
	}
	return nil
}

// upsert opens or updates the ticket of an open finding.
func (tr *tracker) upsert(c watch.Change) error {
	t := tr.find(func(t *ticket) bool { return t.RootID == c.RootID })
	news := "updated"
	switch {
	case t == nil:
		t = &ticket{Key: fmt.Sprint("T-", len(tr.tickets)+1), OrgID: c.Org.ID, RootID: c.RootID}
		news = "opened"
		tr.tickets = append(tr.tickets, t)
	case t.FindingID != c.ID:
		news = "carried over"
	case t.Status == statusClosed:
		news = "reopened"
	}
	t.FindingID = c.ID
	t.Title = c.Finding.Title
	t.Severity = string(c.Finding.Severity)
	if c.Asset != nil {
		t.Asset = c.Asset.Title
	}
	if c.Finding.State == ptaas.FindingStateCheckFix {
		t.Status = statusRetest
	} else if t.Status != statusDone {
		t.Status = statusOpen
	}
	return tr.save(t, news)
}

// close closes a vulnerability's ticket, if it has one.
func (tr *tracker) close(rootID, reason string) error {
	t := tr.find(func(t *ticket) bool { return t.RootID == rootID })
	if t == nil {
		return nil
	}
	t.Status = statusClosed
	return tr.save(t, reason)
}

func (tr *tracker) markDone(key string) error {
	t := tr.find(func(t *ticket) bool { return strings.EqualFold(t.Key, key) && t.Status != statusClosed })
	switch {
	case t == nil:
		return fmt.Errorf("there is no open ticket %q", key)
	case t.Status == statusRetest:
		return fmt.Errorf("%s is in retest already", t.Key)
	}
	t.Status = statusDone
	return tr.save(t, "marked done")
}

func (tr *tracker) activeIn(orgID string) []*ticket {
	return slices.DeleteFunc(
		slices.Clone(tr.tickets),
		func(t *ticket) bool { return t.OrgID != orgID || t.Status == statusClosed },
	)
}

func (tr *tracker) write() error {
	data, err := json.MarshalIndent(tr.tickets, "", "  ")
	if err != nil {
		return err
	}
	file, err := atomicfile.Begin(tr.path)
	if err != nil {
		return err
	}
	return file.Commit(data)
}

// save writes every ticket, and prints the news of the one that changed.
func (tr *tracker) save(changed *ticket, news string) error {
	if err := tr.write(); err != nil {
		return err
	}
	quoted := strconv.Quote(news) // It can hold a state that the service made up.
	fmt.Fprintf(tr.out, "  %s (%s) %q: %s\n", changed.Key, changed.Status, changed.Title, quoted[1:len(quoted)-1])
	return nil
}
