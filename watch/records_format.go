package watch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// These keys, the JSON of a record and of an audit, and the hash of a finding are a stored format. Any change other
// than adding an optional field needs a new format version and a migration.
const (
	formatVersion = 2

	versionKey    = "version"
	checkpointKey = "checkpoint"
	fullPassKey   = "full_pass"
	auditKey      = "audit"
	findingPrefix = "f/"
)

// massDeletionKeys are the store keys for [progress.countBeforeMassDeletion], by source.
var massDeletionKeys = [...]string{
	SourcePentest:    "refused_of",
	SourceEngagement: "refused_of/engagement",
	SourceDAST:       "refused_of/dast",
}

// storedRecord is the JSON of a record, in which Presence and Forbidden are these flags:
//
//	Presence   not forbidden            forbidden
//	present    none
//	missing    missing                  missing, hidden
//	hidden     hidden, not_forbidden    hidden
//	gone       gone
//	deleted    deleted
type storedRecord struct {
	record
	Missing      bool `json:"missing,omitzero"`
	Gone         bool `json:"gone,omitzero"`
	Deleted      bool `json:"deleted,omitzero"`
	Hidden       bool `json:"hidden,omitzero"`
	NotForbidden bool `json:"not_forbidden,omitzero"`
}

func (r record) stored() storedRecord {
	return storedRecord{
		record:       r,
		Missing:      r.Presence == missing,
		Gone:         r.Presence == gone,
		Deleted:      r.Presence == deleted,
		Hidden:       r.isHidden(),
		NotForbidden: r.isHidden() && !r.Forbidden,
	}
}

func (stored storedRecord) inMemory() record {
	r := stored.record
	r.Presence = stored.presence()
	r.Forbidden = stored.Hidden && !stored.NotForbidden
	r.Pending = r.Pending || r.isLacking() // The handler may have accepted a version after it went missing.

	// Unread is not stored, so derive it. A copy is delivered as soon as it has a root, so a copy that has been read
	// has at least one of these fields set.
	wasRead := r.Accepted || r.MayHaveTicket || r.FailedHash != "" || r.CarriedOver || r.Successor != ""
	if r.Root != "" && r.Presence != deleted && !wasRead {
		r.Unread = true
		r.Parent = "" // The stored value may be the pentest of the copy's original.
	}
	return r
}

// presence converts the flags to a presence. Their order matters, because a stored record may have both "missing" and
// "gone" set.
func (stored storedRecord) presence() presence {
	switch {
	case stored.Deleted:
		return deleted
	case stored.Gone:
		return gone
	case stored.Missing:
		return missing
	case stored.Hidden:
		return hidden
	}
	return present
}

// progress records how far the watcher has read in an organization.
type progress struct {
	checkpoint ptaas.Checkpoint
	lastAudit  time.Time // when the last periodic audit began, by the service's clock
	audit      *audit    // nil unless an audit is in progress
	// countBeforeMassDeletion is how many findings a source had when a mass deletion was first blocked, or 0. It is
	// saved so that findings that are added later cannot make the deletion look smaller.
	countBeforeMassDeletion [len(massDeletionKeys)]int
}

// audit is a read of every finding, which can take several passes.
type audit struct {
	Number      int              `json:"number"`
	Began       time.Time        `json:"began"` // by the service's clock
	Checkpoint  ptaas.Checkpoint `json:"checkpoint"`
	Findings    int              `json:"findings"` // how many findings were known when it began
	LastFailure int              `json:"last_try"` // a finding with a higher FailureNumber has had its retry
}

// entries returns the progress as store entries. A field that is not set gets an empty value, which deletes its key.
func (p *progress) entries() map[string]string {
	entries := map[string]string{versionKey: strconv.Itoa(formatVersion), checkpointKey: "", fullPassKey: "", auditKey: ""}
	if p.checkpoint != (ptaas.Checkpoint{}) {
		entries[checkpointKey] = p.checkpoint.String()
	}
	if !p.lastAudit.IsZero() {
		entries[fullPassKey] = p.lastAudit.UTC().Format(time.RFC3339)
	}
	if p.audit != nil {
		entries[auditKey] = encode(p.audit)
	}
	for source, count := range p.countBeforeMassDeletion {
		entries[massDeletionKeys[source]] = ""
		if count > 0 {
			entries[massDeletionKeys[source]] = strconv.Itoa(count)
		}
	}
	return entries
}

func (p *progress) parseEntry(key, value string) (err error) {
	switch key {
	case versionKey:
		return nil
	case checkpointKey:
		return p.checkpoint.UnmarshalText([]byte(value))
	case fullPassKey:
		return p.lastAudit.UnmarshalText([]byte(value))
	case auditKey:
		return json.Unmarshal([]byte(value), &p.audit)
	}
	for source, massDeletionKey := range massDeletionKeys {
		if key == massDeletionKey {
			p.countBeforeMassDeletion[source], err = strconv.Atoi(value)
			return err
		}
	}
	return errors.New("the key is unknown")
}

// parseRecords reads an organization's entries, and migrates those of an earlier format.
func parseRecords(entries map[string]string) (*records, error) {
	s := &records{
		byID:          make(map[string]record, len(entries)),
		links:         links{copies: map[string][]string{}, members: map[string][]string{}, namedBy: map[string]string{}},
		waiting:       map[string]version{},
		unreachable:   map[string]bool{},
		savedProgress: map[string]string{},
		unsaved:       map[string]bool{},
	}
	format, _ := strconv.Atoi(entries[versionKey])
	switch {
	case format > formatVersion:
		return nil, fmt.Errorf("the store uses a later format, version %d: upgrade this module to read it", format)
	case format < 1 && len(entries) > 0:
		return nil, errors.New("the store is damaged: it has no format version")
	}
	for key, value := range entries {
		if err := s.parseEntry(key, value); err != nil {
			return nil, fmt.Errorf("the store is damaged at key %q: %w", key, err)
		}
	}
	if s.audit != nil {
		s.lastFailure = max(s.lastFailure, s.audit.LastFailure)
	}
	if format == 1 {
		s.migrateFormat1()
	}
	return s, nil
}

func (s *records) parseEntry(key, value string) error {
	id, isRecord := strings.CutPrefix(key, findingPrefix)
	if !isRecord {
		s.savedProgress[key] = value
		return s.progress.parseEntry(key, value)
	}
	var stored storedRecord
	if err := json.Unmarshal([]byte(value), &stored); err != nil {
		return err
	}
	r := stored.inMemory()
	s.byID[id] = r
	s.lastFailure = max(s.lastFailure, r.FailureNumber)
	s.links.add(id, record{}, r)
	return nil
}

// migrateFormat1 fills in what format 1 did not keep. The hashes are replaced later, each when
// its finding is next read.
func (s *records) migrateFormat1() {
	s.lastAudit = time.Time{} // Force an audit in the next pass, which records each finding's pentest.
	for id := range s.byID {
		s.update(id, func(r *record) {
			looksCarriedOver := !r.Accepted && r.Successor != "" // Until it is accepted, a record has no State.
			r.CarriedOver = r.State == ptaas.FindingStateCarriedOver || looksCarriedOver
			if r.Root == "" {
				r.Predecessor = ""
			} else {
				r.Predecessor = cmp.Or(r.Predecessor, s.links.namedBy[id])
			}
		})
	}
	// Format 1 treated an original as superseded for as long as it named a copy, even a deleted copy.
	for id, r := range s.byID {
		copyRoot, _ := s.rootOf(r.Successor)
		wasSuperseded := r.Successor != "" && copyRoot == cmp.Or(r.Root, id)
		if r.isLive() && wasSuperseded && !s.isSuperseded(id) {
			s.resend(id)
		}
	}
}

// unsavedEntries returns what has changed since [records.markSaved].
func (s *records) unsavedEntries() map[string]string {
	entries := s.entries()
	maps.DeleteFunc(entries, func(key, value string) bool { return s.savedProgress[key] == value })
	for id := range s.unsaved {
		entries[findingPrefix+id] = ""
		if r, ok := s.byID[id]; ok {
			entries[findingPrefix+id] = encode(r.stored())
		}
	}
	return entries
}

func (s *records) markSaved() {
	s.savedProgress = s.entries()
	s.unsaved = map[string]bool{}
}

// encode returns the JSON of a value that contains only strings, numbers, booleans and times that this package set.
func encode(value any) string {
	text, _ := json.Marshal(value) // Those always encode.
	return string(text)
}
