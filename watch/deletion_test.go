package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPresenceIsStoredAsFlags(t *testing.T) {
	t.Parallel()
	for want, text := range map[presence]string{
		present: `{}`, missing: `{"missing":true}`, gone: `{"gone":true}`, deleted: `{"deleted":true}`,
		hidden: `{"hidden":true,"not_forbidden":true}`,
	} {
		assert.Equal(t, text, encode(record{Presence: want}.stored()))
		s, err := parseRecords(map[string]string{"version": "2", "f/a": text})
		if assert.NoError(t, err) {
			assert.Equal(t, want, s.byID["a"].Presence)
			assert.False(t, s.byID["a"].Forbidden)
		}
	}
	for want, text := range map[record]string{
		{Presence: hidden, Forbidden: true}:                 `{"hidden":true}`,
		{Presence: missing, Forbidden: true, Pending: true}: `{"due":true,"missing":true,"hidden":true}`,
	} {
		assert.Equal(t, text, encode(want.stored()))
		s, err := parseRecords(map[string]string{"version": "2", "f/a": text})
		if assert.NoError(t, err) {
			assert.Equal(t, want, s.byID["a"])
		}
	}
}

func TestRecordsOfTheLastReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]record{
		`{"pentest":"pt_1","draft":true,"ok":true}`:                           {Parent: "pt_1", Accepted: true},
		`{"pentest":"pt_1","begun":true,"missing":true,"gone":true}`:          {Parent: "pt_1", Presence: gone, Pending: true},
		`{"root":"a","pred":"a","pentest":"pt_1","begun":true,"due":true}`:    {Root: "a", Predecessor: "a", Unread: true, Pending: true},
		`{"root":"a","pred":"a","pentest":"pt_1","missing":true,"gone":true}`: {Root: "a", Predecessor: "a", Unread: true, Presence: gone, Pending: true},
		`{"root":"a","pred":"a","pentest":"pt_2","led":true,"due":true}`:      {Root: "a", Predecessor: "a", Parent: "pt_2", MayHaveTicket: true, Pending: true},
	} {
		s, err := parseRecords(map[string]string{"version": "2", "f/b": text})
		if assert.NoError(t, err) {
			assert.Equal(t, want, s.byID["b"], text)
		}
	}
}

func TestAListThatWasNeverReadLacksNothing(t *testing.T) {
	t.Parallel()
	assert.Equal(t, listFailed, new(catalog[string]).says("pt_1"))
}
