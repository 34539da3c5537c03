package main

import (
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

// createTracker makes an empty file for the tickets, unless there is one.
func createTracker(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func openTracker(path string, out io.Writer) (*tracker, error) {
	t := &tracker{path: path, out: out}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) { // The watcher would not deliver the old findings again.
		return nil, fmt.Errorf("%s is missing: restore it, or delete the watcher's store to start again with no tickets", path)
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &t.tickets)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (tr *tracker) find(match func(*ticket) bool) *ticket {
	if i := slices.IndexFunc(tr.tickets, match); i >= 0 {
		return tr.tickets[i]
	}
	return nil
}

// upsert opens or updates the ticket of an open finding.
func (tr *tracker) upsert(c watch.Change) error {
	t, news := tr.find(func(t *ticket) bool { return t.RootID == c.RootID }), "updated"
	switch {
	case t == nil:
		t, news = &ticket{Key: fmt.Sprint("T-", len(tr.tickets)+1), OrgID: c.Org.ID, RootID: c.RootID}, "opened"
		tr.tickets = append(tr.tickets, t)
	case t.FindingID != c.ID:
		news = "carried over"
	case t.Status == statusClosed:
		news = "reopened"
	}
	t.FindingID, t.Title, t.Severity = c.ID, c.Finding.Title, string(c.Finding.Severity)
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
	return slices.DeleteFunc(slices.Clone(tr.tickets), func(t *ticket) bool { return t.OrgID != orgID || t.Status == statusClosed })
}

// save writes every ticket, and prints the news of the one that changed.
func (tr *tracker) save(changed *ticket, news string) error {
	data, err := json.MarshalIndent(tr.tickets, "", "  ")
	if err != nil {
		return err
	}
	file, err := atomicfile.Begin(tr.path)
	if err != nil {
		return err
	}
	if err := file.Commit(data); err != nil {
		return err
	}
	quoted := strconv.Quote(news) // It can hold a state that the service made up.
	fmt.Fprintf(tr.out, "  %s (%s) %q: %s\n", changed.Key, changed.Status, changed.Title, quoted[1:len(quoted)-1])
	return nil
}
