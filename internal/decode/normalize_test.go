package decode_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

func TestTimesInAUsersStructComeInUTC(t *testing.T) {
	t.Parallel()
	type node struct {
		At       *time.Time
		ByName   map[string]time.Time
		Children []node
	}
	const zoned = `"2024-03-01T12:00:00+01:00"`
	want := wiretest.Instant("2024-03-01T11:00:00Z")
	client := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", `{"at":`+zoned+`}`, `{"byname":{"a":`+zoned+`}}`, `{"children":[{"at":`+zoned+`}]}`))).Client()
	got, err := ptaas.NewPager[node](client, "/nodes", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []*node{{At: &want}, {ByName: map[string]time.Time{"a": want}}, {Children: []node{{At: &want}}}}, got)
}

// printed encodes itself, and leaves the decoding to us.
type printed struct {
	At time.Time `json:"created_at"`
}

func (p printed) MarshalText() ([]byte, error) { return p.At.MarshalText() }

// local decodes itself, and keeps the zone.
type local struct{ time.Time }

func (l *local) UnmarshalJSON(data []byte) error { return l.Time.UnmarshalJSON(data) }

func TestWhichTimesAreConvertedToUTC(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", `{"id":"a","created_at":"2024-03-01T23:30:00-05:00"}`))).Client()
	converted, err := ptaas.NewPager[printed](client, "/things", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, wiretest.Instant("2024-03-02T04:30:00Z"), converted[0].At)

	kept, err := ptaas.NewPager[struct {
		At local `json:"created_at"`
	}](client, "/things", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 23, kept[0].At.Hour())
}

func TestASeverityIsReadInLowerCase(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	for _, more := range []string{"", `,"title":7`} { // The second takes the lenient pass.
		resource := `{"id":"x","severity":"Critical","cvsss":[{"severity":"High"}]` + more + `}`
		one, list := wiretest.New(t, wiretest.Reply(200, `{"resource":`+resource+`}`)), wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource)))
		f, err := one.Client().Findings.Get(ctx, "x", nil)
		require.NoError(t, err)
		assert.Equal(t, "High", f.CVSSs[0].Severity, "that is no Severity, and is in a watcher's hash")
		reviewed, err := list.Client().EngagementFindings.List(nil).Collect(ctx)
		require.NoError(t, err)
		scanned, err := one.Client().DASTFindings.Get(ctx, "x")
		require.NoError(t, err)
		old, err := v1.NewClient(list.Options()...)
		require.NoError(t, err)
		oldFindings, err := old.Findings.List(nil).Collect(ctx)
		require.NoError(t, err)
		var raw struct {
			Data []struct{ Resource *struct{ ptaas.Finding } }
			None *ptaas.Finding
		}
		require.NoError(t, list.Client().Do(ctx, "GET", "/findings", nil, &raw))

		got := []ptaas.Severity{f.Severity, reviewed[0].Severity, ptaas.Severity(scanned.Severity), oldFindings[0].Severity, raw.Data[0].Resource.Severity}
		assert.Equal(t, slices.Repeat([]ptaas.Severity{ptaas.SeverityCritical}, 5), got)
	}

	const groups = `{"resource":{"id":"pt_1","findings":{"severity":{"High":[{"id":"b"}],"high":[{"id":"a"}]}}}}`
	report, err := wiretest.New(t, wiretest.Reply(200, groups)).Client().Pentests.Report(ctx, "pt_1")
	require.NoError(t, err)
	assert.Equal(t, map[ptaas.Severity][]ptaas.Ref{"high": {{ID: "a"}, {ID: "b"}}}, report.Findings.Severity)
}
