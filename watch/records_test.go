package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

// play applies a script to the records, accepts each change, and returns the changes of the last
// step. Every step is saved and loaded again.
//
//	b<a>c   reads b, whose predecessor is a and whose successor is c. A * at the end means carried_over.
//	?a      gives up on the predecessor a, after the reads before it in the step
//	-b      confirms the deletion of b
func play(t *testing.T, entries map[string]string, steps ...string) (told []string) {
	t.Helper()
	for _, step := range steps {
		s, err := parseRecords(entries)
		require.NoError(t, err)
		told = nil
		tell := func(c Change) {
			s.aboutToDeliver(c)
			told = append(told, fmt.Sprint(c.Kind, " ", c.ID, " of ", c.RootID, map[bool]string{true: "*"}[c.Superseded]))
		}
		for word := range strings.FieldsSeq(step) {
			var needed []version
			switch id := word[1:]; word[0] {
			case '-':
				s.markGone(id)
				require.Equal(t, gone, s.byID[id].Presence)
				tell(s.deletionOf(id))
				s.markDeleted(id)
			case '?':
				needed = s.giveUpOn(id)
			default:
				needed = s.absorb([]version{parseVersion(word)})
			}
			for _, v := range needed {
				tell(s.changeOf(v))
				s.accepted(v, false, false)
			}
		}
		for key, value := range s.unsavedEntries() {
			if entries[key] = value; value == "" {
				delete(entries, key)
			}
		}
	}
	return told
}

func parseVersion(word string) version {
	f := &ptaas.Finding{State: ptaas.FindingStateNeedFix}
	word, isCarried := strings.CutSuffix(word, "*")
	if isCarried {
		f.State = ptaas.FindingStateCarriedOver
	}
	word, f.SuccessorID, _ = strings.Cut(word, ">")
	f.ID, f.PredecessorID, _ = strings.Cut(word, "<")
	return newVersion(f)
}

func TestRecords(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ steps, want string }{
		"a new finding":                           {"a", "added a of a"},
		"one that has not changed":                {"a; a", ""},
		"a carry-over":                            {"a; a>b* b<a", "updated a of a*, added b of a"},
		"a copy waits for its original":           {"b<a", ""},
		"and follows it":                          {"c<b b<a* a*", "added a of a*, added b of a*, added c of a"},
		"also after a restart":                    {"b<a; a* b<a", "added a of a*, added b of a"},
		"or becomes its own chain's start":        {"b<a ?a", "added b of a"},
		"a root passes a finding never read":      {"c<b a>b*", "added a of a*, added c of a"},
		"a root outlives its finding":             {"a>b* b<a; -a; -b; c<b", "added c of a"},
		"a root never changes":                    {"a b; b<a", "updated b of b"},
		"deleting an original closes nothing":     {"a>b* b<a; -a", "deleted a of a*"},
		"deleting the copy closes the ticket":     {"a>b* b<a; -b", "deleted b of a"},
		"unless the original is open again":       {"a>b* b<a; a>b; -b a>b", "deleted b of a*, updated a of a"},
		"or has another copy":                     {"a>b* b<a; a>c* c<a; -b", "deleted b of a*"},
		"an open finding whose copy is not found": {"a>b", "added a of a"},
		"a link to itself":                        {"a<a>a*", "added a of a"},
		"deleting a copy that was carried over":   {"a>b* b<a>c*; -b", "deleted b of a*"},
		"a loop has one last finding":             {"a<b>b* b<a>a* ?b", "added a of b, added b of b*"},
		"also behind a root":                      {"r>x* c<x>x*; x<c>c*", "added x of r*"},
		"and the last finding stays so":           {"r>x* c<x>x* x<c>c*; -c", "deleted c of r"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, tt.want, strings.Join(play(t, map[string]string{}, strings.Split(tt.steps, ";")...), ", "))
		})
	}
}

func TestFormat1IsMigrated(t *testing.T) {
	t.Parallel()
	old := func(word string) string { return format1Hash(parseVersion(word).Finding) }
	for name, tt := range map[string]struct{ a, b, step, want string }{
		"silently":                  {`{"ok":true,"hash":"` + old("a") + `"}`, `{"ok":true}`, "a", ""},
		"with one update":           {`{"ok":true,"hash":"other"}`, `{"ok":true}`, "a a", "updated a of a"},
		"with its carry-over":       {`{"ok":true,"state":"carried_over","succ":"b"}`, `{"ok":true,"root":"a"}`, "-b", "deleted b of a"},
		"with a link from one side": {`{"ok":true,"state":"carried_over","succ":"b"}`, `{"ok":true,"root":"a"}`, "-a", "deleted a of a*"},
		"and gives back a ticket that it lost": {
			`{"ok":true,"state":"need_fix","succ":"b","hash":"` + old("a>b") + `"}`, `{"root":"a","pred":"a","deleted":true}`, "a>b", "updated a of a",
		},
	} {
		entries := map[string]string{"version": "1", "f/a": tt.a, "f/b": tt.b}
		assert.Equal(t, tt.want, strings.Join(play(t, entries, tt.step), ", "), name)
		assert.Equal(t, "2", entries["version"])
	}
}

func TestACopyIsExpectedOnlyIfItsChainMayHaveATicket(t *testing.T) {
	t.Parallel()
	for steps, want := range map[string]bool{"a; a>b*": true, "a>b*": false, "z>a* a<z>b*; -z": false, "z>a* a<z>b*; -a": false} {
		entries := map[string]string{}
		play(t, entries, strings.Split(steps, ";")...)
		s, err := parseRecords(entries)
		require.NoError(t, err)
		s.expectSuccessors()
		assert.Equal(t, want, s.byID["b"].Pending, steps)
	}
}

func TestADeletionMakesNoTicket(t *testing.T) {
	t.Parallel()
	s, err := parseRecords(nil)
	require.NoError(t, err)
	s.aboutToDeliver(Change{Kind: Deleted, ID: "a"})
	assert.Equal(t, record{Pending: true}, s.byID["a"])
}

func TestAFindingWaitsOnlyForTheParentThatItLacked(t *testing.T) {
	t.Parallel()
	s, err := parseRecords(map[string]string{"version": "2", "f/a": `{"no_asset":true}`, "f/b": `{"no_pentest":true}`})
	require.NoError(t, err)
	failed := listState{isListed: true, err: ptaas.ErrServer}
	s.resendWithParents(failed, failed)
	assert.Equal(t, map[string]record{"a": {LacksAsset: true}, "b": {LacksPentest: true}}, s.byID)
}

func TestAnExpectedCopyHasNoParent(t *testing.T) {
	t.Parallel()
	s, err := parseRecords(map[string]string{"version": "2", "f/a": `{"succ":"b","carried":true,"led":true,"pentest":"pt_1","draft":true}`})
	require.NoError(t, err)
	s.expectSuccessors()
	assert.Equal(t, record{Root: "a", Predecessor: "a", Unread: true, Pending: true}, s.byID["b"])
}

func TestOnlyAHiddenFindingOfTheOtherKindsKeepsItsTime(t *testing.T) {
	t.Parallel()
	s, err := parseRecords(map[string]string{"version": "2", "f/a": `{}`, "f/d": `{"source":2}`})
	require.NoError(t, err)
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	s.hide("a", true, now)
	s.hide("d", true, now)
	assert.Equal(t, map[string]string{
		"f/a": `{"hidden":true}`, "f/d": `{"source":2,"hidden_at":"2026-01-02T03:04:05Z","hidden":true}`,
	}, s.unsavedEntries())

	s.absorb([]version{dastVersion(&ptaas.DASTFinding{ID: "d"})})
	assert.Zero(t, s.byID["d"].HiddenAt)
}
