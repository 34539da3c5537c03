package ptaas_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// readings are the four ways to read a pager. Each returns its number of items, and its last error.
func readings[T any](pager *ptaas.Pager[T]) []func(context.Context) (int, error) {
	return []func(context.Context) (n int, err error){
		func(ctx context.Context) (int, error) {
			items, err := pager.Collect(ctx)
			return len(items), err
		},
		func(ctx context.Context) (n int, last error) {
			for item, err := range pager.All(ctx) {
				if item != nil {
					n++
				}
				last = err
			}
			return n, last
		},
		func(ctx context.Context) (n int, last error) {
			for page, err := range pager.Pages(ctx) {
				if page != nil {
					n += len(page.Items)
				}
				last = err
			}
			return n, last
		},
		func(ctx context.Context) (int, error) {
			page, err := pager.Page(ctx)
			if page == nil {
				return 0, err
			}
			return len(page.Items), err
		},
	}
}

type listReadings = []func(context.Context) (int, error)

func TestAnEmptyListWithAnUnknownValueIsAnError(t *testing.T) {
	t.Parallel()
	for want, list := range map[string]func(*ptaas.Client) listReadings{
		`State "open" is not known: want one of [carried_over check_fix`: func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(&ptaas.FindingListOptions{State: "open", Severity: ptaas.SeverityCritical}))
		},
		`Severity "high,critical" is not known: want one of [informational low`: func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(&ptaas.FindingListOptions{Severity: "high,critical"}))
		},
		`AssetType "website" is not known: want one of [api cloud_config`: func(c *ptaas.Client) listReadings {
			return readings(c.Assets.List(&ptaas.AssetListOptions{AssetType: "website"}))
		},
		`State "draft" is not known: want one of [cancelled closed`: func(c *ptaas.Client) listReadings {
			return readings(c.Pentests.List(&ptaas.PentestListOptions{State: "draft"}))
		},
		`TestingType "quick" is not known: want one of [agile`: func(c *ptaas.Client) listReadings {
			return readings(c.Pentests.List(&ptaas.PentestListOptions{TestingType: "quick"}))
		},
	} {
		for _, read := range list(wiretest.New(t, wiretest.Page("")).Client()) {
			_, err := read(t.Context())
			require.ErrorContains(t, err, want)
			require.ErrorIs(t, err, ptaas.ErrInvalid)
		}
		for _, read := range list(wiretest.New(t, wiretest.Page("", "1")).Client()) {
			require.NoError(t, wiretest.ErrOf(read(t.Context())), "the service knows the value")
		}
	}
}

func TestAnEmptyListIsTrue(t *testing.T) {
	t.Parallel()
	for name, list := range map[string]func(*ptaas.Client) listReadings{
		"with known values": func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(&ptaas.FindingListOptions{State: "Pending Fix", Severity: " HIGH"}))
		},
		"with WithQuery": func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(nil, ptaas.WithQuery("state", "open")))
		},
		"after a cursor": func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(&ptaas.FindingListOptions{Cursor: "c", Severity: ptaas.SeverityCritical}))
		},
	} {
		srv := wiretest.New(t, wiretest.Page(""))
		for _, read := range list(srv.Client()) {
			require.NoError(t, wiretest.ErrOf(read(t.Context())), name)
		}
		assert.Len(t, srv.Lines(), 4, name)
	}
}

func changesFrom(c *ptaas.Client, from ptaas.Checkpoint, options ptaas.FindingChangesOptions) listReadings {
	return listReadings{func(ctx context.Context) (n int, last error) {
		for _, last = range c.Findings.Changes(ctx, from, &options, ptaas.WithHeader("X-Trace", "t")) {
			n++
		}
		return n, last
	}}
}

func TestAnEmptyListConfirmsItsID(t *testing.T) {
	t.Parallel()
	trace := ptaas.WithHeader("X-Trace", "t")
	for _, tt := range []struct {
		field, path string
		list        func(*ptaas.Client) listReadings
	}{
		{"PentestID", "/pentests/x", func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(&ptaas.FindingListOptions{PentestID: "x"}, trace))
		}},
		{"AssetID", "/assets/x", func(c *ptaas.Client) listReadings {
			return readings(c.Findings.List(&ptaas.FindingListOptions{AssetID: "x", Severity: ptaas.SeverityCritical}, trace))
		}},
		{"AssetID", "/assets/x", func(c *ptaas.Client) listReadings {
			return readings(c.Pentests.List(&ptaas.PentestListOptions{AssetID: "x"}, trace))
		}},
		{"TargetID", "/dast/targets/x", func(c *ptaas.Client) listReadings {
			return readings(c.DASTScans.List(&ptaas.DASTScanListOptions{TargetID: "x"}, trace))
		}},
		{"TargetID", "/dast/targets/x", func(c *ptaas.Client) listReadings {
			return readings(c.DASTFindings.List(&ptaas.DASTFindingListOptions{TargetID: "x"}, trace))
		}},
		{"ScanID", "/dast/scans/x", func(c *ptaas.Client) listReadings {
			return readings(c.DASTFindings.List(&ptaas.DASTFindingListOptions{ScanID: "x"}, trace))
		}},
		{"PentestID", "/pentests/x", func(c *ptaas.Client) listReadings {
			return changesFrom(c, ptaas.Checkpoint{}, ptaas.FindingChangesOptions{PentestID: "x"})
		}},
		{"AssetID", "/assets/x", func(c *ptaas.Client) listReadings {
			return changesFrom(c, ptaas.Checkpoint{}, ptaas.FindingChangesOptions{AssetID: "x"})
		}},
	} {
		for want, object := range map[error]http.HandlerFunc{
			nil:                wiretest.Reply(200, `{"resource":{"id":"x"}}`),
			ptaas.ErrNotFound:  wiretest.Reply(404, wiretest.NotFoundJSON),
			ptaas.ErrForbidden: wiretest.Reply(403, ""),
		} {
			srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "t", r.Header.Get("X-Trace"))
				if r.URL.Path == tt.path {
					object(w, r)
				} else {
					wiretest.Page("")(w, r)
				}
			})
			for _, read := range tt.list(srv.Client()) {
				err := wiretest.ErrOf(read(t.Context()))
				require.ErrorIs(t, err, want, tt.path)
				if want != nil {
					require.ErrorContains(t, err, `filter `+tt.field+` "x"`)
				}
			}
		}
	}
}

func TestChangesConfirmsOnlyAnEmptyRunFromTheStart(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(1, listmodel.Apart), listmodel.NewTracker(0)
	tr.Options.PentestID = "pt_1"
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Len(t, m.Queries, 2)
}

func TestAnEmptyListOfVersion1ConfirmsItsID(t *testing.T) {
	t.Parallel()
	client, err := v1.NewClient(wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/findings" || r.URL.Query().Has("asset") {
			wiretest.Page("")(w, r)
		} else {
			wiretest.Page("", r.URL.Path)(w, r)
		}
	}).Options()...)
	require.NoError(t, err)
	findings := func(o v1.FindingListOptions) error {
		return wiretest.ErrOf(client.Findings.List(&o).Collect(t.Context()))
	}
	pentests := func(o v1.PentestListOptions) error {
		return wiretest.ErrOf(client.Pentests.List(&o).Collect(t.Context()))
	}

	require.NoError(t, findings(v1.FindingListOptions{PentestID: "/pentests", AssetID: "/assets"}))
	require.NoError(t, pentests(v1.PentestListOptions{AssetID: "/assets"}))
	require.ErrorIs(t, findings(v1.FindingListOptions{PentestID: "x"}), ptaas.ErrNotFound)
	require.ErrorIs(t, findings(v1.FindingListOptions{AssetID: "x"}), ptaas.ErrNotFound)
	require.ErrorContains(t, pentests(v1.PentestListOptions{AssetID: "x"}), `filter AssetID "x"`)
}

func TestABlankEntryInAFilterIsRefused(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Page(""))
	client, blank := srv.Client(), strings.Split("", ",")
	require.ErrorContains(t, wiretest.ErrOf(client.Findings.List(&ptaas.FindingListOptions{Labels: blank}).Collect(t.Context())), "Labels[0] is empty")
	require.ErrorContains(t, wiretest.ErrOf(client.Assets.List(&ptaas.AssetListOptions{Tags: []string{"a", " "}}).Page(t.Context())), "Tags[1] is empty")
	require.ErrorContains(t, wiretest.ErrOf(client.Pentests.List(&ptaas.PentestListOptions{PlatformTags: blank}).Collect(t.Context())), "PlatformTags[0] is empty")
	assert.Empty(t, srv.Lines())
}
