package watch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ptaas/ptaas"
)

// In a cron job, each Sync runs in a new process, so only the store can show that the token has lost access to an
// organization. But several users may share a store, and no response identifies the user.
//
// So the store keeps a roster for each user: the last list of organizations that the user saw. Sync recognizes its own
// roster by the organizations in it. For example, if the store has {a, b} and {c, d}, a Sync that sees {a} has lost b.

const (
	// rosterPrefix and a fingerprint make the key of a roster.
	rosterPrefix = "orgs/"
	// lossPrefix and a fingerprint make the key that counts how often a change of roster was reported.
	lossPrefix = "lost/"
	// maxReportsOfOneLoss limits false errors when one user sees a subset of another user's organizations. If the two
	// users take turns, it looks as if the same organizations were lost again and again.
	maxReportsOfOneLoss = 2
)

// roster maps the ids of organizations that were listed together to their names.
type roster map[string]string

func (r roster) fingerprint() string {
	sum := sha256.Sum256([]byte(encode(slices.Sorted(maps.Keys(r)))))
	return fmt.Sprintf("%x", sum[:8])
}

// isOfSameUser reports whether more than half of the shorter roster is also in the longer one.
func (r roster) isOfSameUser(other roster) bool {
	shared := 0
	for id := range r {
		if _, ok := other[id]; ok {
			shared++
		}
	}
	return shared > min(len(r), len(other))/2
}

// findLostOrgs compares the last list of organizations with the rosters among the stored entries. It returns
// an error for each watched organization that is no longer listed, and adds the entries to save to updates.
func (w *Watcher) findLostOrgs(stored, updates map[string]string) error {
	current := roster{}
	for id, org := range *w.lastOrgs.Load() {
		current[id] = org.Name
	}
	if stored[rosterPrefix+current.fingerprint()] != "" {
		return nil
	}

	absent := roster{}
	for key, value := range stored {
		var earlier roster
		isRoster := strings.HasPrefix(key, rosterPrefix) && json.Unmarshal([]byte(value), &earlier) == nil
		if isRoster && earlier.isOfSameUser(current) {
			updates[key] = ""
			maps.Copy(absent, earlier)
		}
	}
	for id := range current {
		delete(absent, id)
	}

	var errs []error
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		if w.config.includes(&ptaas.Org{ID: id, Name: absent[id]}) {
			const format = "watch: organization %q (%q) is no longer listed, so its tickets are no longer updated"
			errs = append(errs, fmt.Errorf(format, id, absent[id]))
		} else {
			current[id] = absent[id] // It stays in the roster, for a watcher that includes it.
		}
	}
	if len(current) > 1 { // Losing the only organization is an error anyway.
		updates[rosterPrefix+current.fingerprint()] = encode(current)
	}

	lossKey := lossPrefix + absent.fingerprint() + current.fingerprint()
	reports, _ := strconv.Atoi(stored[lossKey])
	if len(errs) == 0 || reports >= maxReportsOfOneLoss {
		return nil
	}
	updates[lossKey] = strconv.Itoa(reports + 1)
	return errors.Join(errs...)
}
