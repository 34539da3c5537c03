package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/atomicfile"
	"github.com/ptaas/ptaas/watch"
)

// This file is a stand-in for a real issue tracker. Each method writes its change to disk before it returns.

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
	// InTriage is true while the finding is a copy that is not yet confirmed.
	InTriage bool `json:"in_triage,omitzero"`
}

type tracker struct {
	path    string
	out     io.Writer
	tickets []*ticket
	keys    *keyCounter
}

// openTracker reads the tickets. A missing or empty file is allowed only if the watcher's store is empty too. Otherwise
// the watcher would not deliver the old findings again, and their tickets would be lost.
func openTracker(path string, storeIsFresh bool, out io.Writer) (*tracker, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	isEmpty := len(bytes.TrimSpace(data)) == 0
	if isEmpty && !storeIsFresh {
		const advice = "restore it, or delete the watcher's store to start again with no tickets"
		return nil, fmt.Errorf("%s is missing or empty: %s", path, advice)
	}
	tr := &tracker{path: path, out: out, tickets: []*ticket{}}
	if isEmpty {
		err = tr.write()
	} else {
		err = json.Unmarshal(data, &tr.tickets)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	tr.keys, err = openKeyCounter(filepath.Join(filepath.Dir(path), "last-key"), tr.tickets)
	return tr, err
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
		key, err := tr.keys.next()
		if err != nil {
			return err
		}
		t = &ticket{Key: key, OrgID: c.Org.ID, RootID: c.RootID}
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
	t.InTriage = c.Finding.State.Disposition() == ptaas.DispositionUnconfirmed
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
		return fmt.Errorf("%s is already in retest", t.Key)
	}
	t.Status = statusDone
	return tr.save(t, "marked done")
}

func (tr *tracker) activeIn(orgID string) []*ticket {
	isOther := func(t *ticket) bool { return t.OrgID != orgID || t.Status == statusClosed }
	return slices.DeleteFunc(slices.Clone(tr.tickets), isOther)
}

func (tr *tracker) write() error {
	data, err := json.MarshalIndent(tr.tickets, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(tr.path, data)
}

// save writes every ticket to disk, and prints what happened to the ticket that changed.
func (tr *tracker) save(changed *ticket, news string) error {
	if err := tr.write(); err != nil {
		return err
	}
	quoted := strconv.Quote(news) // Escape it, because it can contain a state name that came from the service.
	fmt.Fprintf(tr.out, "  %s (%s) %q: %s\n", changed.Key, changed.Status, changed.Title, quoted[1:len(quoted)-1])
	return nil
}
