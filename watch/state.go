package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// These keys, the JSON of a record and the hash of a finding are a stored format. Any change
// but a new optional member needs a new version, and a migration.
const (
	formatVersion = 1

	versionKey    = "version"
	checkpointKey = "checkpoint"
	fullPassKey   = "full_pass"
	refusedKey    = "refused_of"
	findingPrefix = "f/"
)

// record is what is known of one finding.
type record struct {
	// Root is the RootID, unless that is the finding's own id.
	Root        string `json:"root,omitzero"`
	Predecessor string `json:"pred,omitzero"`
	Successor   string `json:"succ,omitzero"`

	// Accepted is true once a call for the finding has succeeded, and State is from the last such.
	Accepted bool               `json:"ok,omitzero"`
	State    ptaas.FindingState `json:"state,omitzero"`
	// Hash is of the version that the function has. It is empty if we cannot be sure.
	Hash string `json:"hash,omitzero"`
	// Led is true if the finding was ever handed over as the last of its chain. The tracker
	// may then have a ticket, which someone has to close.
	Led bool `json:"led,omitzero"`
	// Due is true if the finding has to be read again, whether it has changed or not.
	Due bool `json:"due,omitzero"`
	// Hidden is true if the service last answered 403 for the finding.
	Hidden bool `json:"hidden,omitzero"`
	// Deleted marks a record that is kept only for the links of its chain.
	Deleted bool `json:"deleted,omitzero"`
}

// state is what is known of one organization. It notes which parts have not been saved.
type state struct {
	checkpoint ptaas.Checkpoint
	fullPass   time.Time // when the last one began, by the service's clock
	// refusedOf is how many findings there were when a mass deletion was first refused, or 0.
	// Those that are added later must not make it look smaller.
	refusedOf int
	records   map[string]record
	// These follow the links that records hold, backward: from an id to the record that names it.
	namedAsPredecessorBy, namedAsSuccessorBy map[string]string

	unsaved map[string]string
}

func parseState(entries map[string]string) (*state, error) {
	s := &state{
		records:              make(map[string]record, len(entries)),
		namedAsPredecessorBy: map[string]string{},
		namedAsSuccessorBy:   map[string]string{},
		unsaved:              map[string]string{},
	}
	switch version, _ := strconv.Atoi(entries[versionKey]); {
	case version > formatVersion:
		return nil, fmt.Errorf("the store is of a later format, version %d: upgrade this module", version)
	case version != formatVersion && len(entries) > 0:
		return nil, errors.New("the store is damaged: it has no format version")
	}
	for key, value := range entries {
		if err := s.parseEntry(key, value); err != nil {
			return nil, fmt.Errorf("the store is damaged at %q: %w", key, err)
		}
	}
	return s, nil
}

func (s *state) parseEntry(key, value string) (err error) {
	switch key {
	case versionKey:
		return nil
	case checkpointKey:
		return s.checkpoint.UnmarshalText([]byte(value))
	case refusedKey:
		s.refusedOf, err = strconv.Atoi(value)
		return err
	case fullPassKey:
		return s.fullPass.UnmarshalText([]byte(value))
	}
	id, ok := strings.CutPrefix(key, findingPrefix)
	if !ok {
		return errors.New("the key is unknown")
	}
	var r record
	if err := json.Unmarshal([]byte(value), &r); err != nil {
		return err
	}
	s.remember(id, r)
	return nil
}

func (s *state) remember(id string, r record) {
	s.records[id] = r
	if r.Predecessor != "" {
		s.namedAsPredecessorBy[r.Predecessor] = id
	}
	if r.Successor != "" {
		s.namedAsSuccessorBy[r.Successor] = id
	}
}

func (s *state) put(id string, r record) {
	if old, ok := s.records[id]; ok && old == r {
		return
	}
	s.remember(id, r)
	text, _ := json.Marshal(r) // Strings and booleans always encode.
	s.unsaved[findingPrefix+id] = string(text)
}

// markDue has a finding read again. It ignores one that is unknown, or known to be deleted.
func (s *state) markDue(id string) {
	if r, ok := s.records[id]; ok && !r.Deleted {
		r.Due = true
		s.put(id, r)
	}
}

// markDeleted forgets a deleted finding. If it was part of a chain, its links are kept.
func (s *state) markDeleted(id string) {
	r := s.records[id]
	if r.Root != "" || s.isSuperseded(id) {
		s.put(id, record{Root: r.Root, Predecessor: r.Predecessor, Successor: r.Successor, Led: r.Led, Deleted: true})
		return
	}
	delete(s.records, id)
	s.unsaved[findingPrefix+id] = ""
}

func (s *state) setCheckpoint(c ptaas.Checkpoint) {
	if c != s.checkpoint {
		s.checkpoint, s.unsaved[checkpointKey] = c, c.String()
	}
}

func (s *state) setFullPass(at time.Time) {
	s.fullPass, s.unsaved[fullPassKey] = at, at.UTC().Format(time.RFC3339)
}

func (s *state) setRefusedOf(n int) {
	if n != s.refusedOf {
		s.refusedOf, s.unsaved[refusedKey] = n, strconv.Itoa(n)
	}
}

// takeUnsaved returns the entries to save, or nil.
func (s *state) takeUnsaved() map[string]string {
	if len(s.unsaved) == 0 {
		return nil
	}
	entries := s.unsaved
	entries[versionKey], s.unsaved = strconv.Itoa(formatVersion), map[string]string{}
	return entries
}

// count returns how many findings are not known to be deleted, and how many of those are due.
func (s *state) count() (live, due int) {
	for _, r := range s.records {
		if !r.Deleted {
			live++
		}
		if r.Due {
			due++
		}
	}
	return live, due
}
