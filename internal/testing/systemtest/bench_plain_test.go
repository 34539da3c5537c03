package systemtest

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
	"github.com/ptaas/ptaas/webhook"
)

// BenchmarkAgainstPlainCode makes every kind of call on loopback, in turn with the SDK and with what a user would
// write with net/http and encoding/json. It reports the plain code's time divided by the SDK's, so above 1 the SDK wins.
func BenchmarkAgainstPlainCode(b *testing.B) {
	for _, size := range []struct {
		name         string
		items, bytes int
	}{{"small", 10, 1 << 10}, {"large", 1000, 8 << 20}} {
		b.Run(size.name, func(b *testing.B) {
			benchLists(b, size.items)
			benchObjects(b, size.bytes/8)
			benchFiles(b, size.bytes)
		})
	}
}

// rivals has both kinds of client for a server that always sends the same body.
type rivals struct {
	b      *testing.B
	url    string
	http   *http.Client
	client *ptaas.Client
	v1     *v1.Client
}

func newRivals(b *testing.B, body string) *rivals {
	data := []byte(body)
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		w.Header().Set("Location", "/assets/as_1/attachments/at_1")
		_, _ = w.Write(data)
	}))
	b.Cleanup(srv.Close)
	opts := []ptaas.Option{ptaas.WithBaseURL(srv.URL), ptaas.WithToken(wiretest.Token), ptaas.WithOrgToken(wiretest.OrgToken)}
	client, err := ptaas.NewClient(opts...)
	require.NoError(b, err)
	old, err := v1.NewClient(opts...)
	require.NoError(b, err)
	return &rivals{b: b, url: srv.URL, http: srv.Client(), client: client, v1: old}
}

// plain makes a request, and decodes the response into out, or discards it if out is nil.
func (r *rivals) plain(method string, body io.Reader, out any) error {
	req, err := http.NewRequestWithContext(r.b.Context(), method, r.url+"/things?limit=1000", body)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/vnd.service.v2+json")
	req.Header.Set("Authorization", "Bearer "+wiretest.Token)
	req.Header.Set("X-Org-Token", wiretest.OrgToken)
	resp, err := r.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if out == nil {
		return wiretest.ErrOf(io.Copy(struct{ io.Writer }{io.Discard}, resp.Body))
	}
	return json.NewDecoder(resp.Body).Decode(out)
}

// race reports the median of the ratios, because single times on a shared machine vary widely.
func race(b *testing.B, sdk, plain func() error) {
	var ratios []float64
	for b.Loop() {
		var sdkErr, plainErr error
		ours := timed(func() { sdkErr = sdk() })
		theirs := timed(func() { plainErr = plain() })
		if sdkErr != nil || plainErr != nil {
			b.Fatal(sdkErr, plainErr)
		}
		ratios = append(ratios, float64(theirs)/float64(ours))
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "x-plain-speed")
}

type plainEntry[T any] struct {
	Resource T `json:"resource"`
	Links    struct {
		UI struct {
			URL string `json:"url"`
		} `json:"ui"`
	} `json:"links"`
}

type plainV1Finding struct {
	v1.Finding
	Log []plainLogEntry `json:"log"`
}

type plainDASTFinding struct {
	ptaas.DASTFinding
	Severity json.Number `json:"severity"`
}

// entriesOf returns the list items of a resource, each with its own ids.
func entriesOf(resource string) func(n int) string {
	resource = regexp.MustCompile(`\n\s*`).ReplaceAllString(resource, "")
	return func(n int) string {
		withIDs := strings.ReplaceAll(resource, `_1"`, fmt.Sprintf(`_%022d"`, n))
		return fmt.Sprintf(`{"resource":%s,"links":{"ui":{"url":"https://api.example.com/links/%060d"}}}`, withIDs, n)
	}
}

// benchList races a list of n items, which the plain code decodes into values of type Plain.
func benchList[Plain, T any](b *testing.B, name string, n int, entry func(int) string, list func(*rivals) ([]*T, error)) {
	b.Run(name, func(b *testing.B) {
		entries := make([]string, n)
		for i := range entries {
			entries[i] = entry(i)
		}
		r := newRivals(b, `{"data":[`+strings.Join(entries, ",")+`],"pagination":{"next_page":null,"prev_page":null}}`)
		items, err := list(r)
		require.NoError(b, err)
		require.Len(b, items, n)
		race(b, func() error { return wiretest.ErrOf(list(r)) }, func() error {
			return r.plain(http.MethodGet, nil, new(struct{ Data []plainEntry[Plain] }))
		})
	})
}

func benchLists(b *testing.B, n int) {
	ctx := b.Context()
	findings := func(r *rivals) ([]*ptaas.Finding, error) { return r.client.Findings.List(nil).Collect(ctx) }
	withOffset := func(i int) string { return strings.ReplaceAll(benchItem(i), `Z"`, `+02:00"`) }
	benchList[plainFinding](b, "findings", n, benchItem, findings)
	benchList[plainFinding](b, "findings-with-zone-offsets", n, withOffset, findings)
	benchList[plainV1Finding](b, "v1-findings", n, benchItem, func(r *rivals) ([]*v1.Finding, error) {
		return r.v1.Findings.List(nil).Collect(ctx)
	})
	benchList[ptaas.Org](b, "orgs", n, entriesOf(wiretest.OrgJSON), func(r *rivals) ([]*ptaas.Org, error) {
		return r.client.Orgs.List(nil).Collect(ctx)
	})
	benchList[ptaas.Asset](b, "assets", n, entriesOf(wiretest.AssetJSON), func(r *rivals) ([]*ptaas.Asset, error) {
		return r.client.Assets.List(nil).Collect(ctx)
	})
	benchList[ptaas.Pentest](b, "pentests", n, entriesOf(wiretest.PentestJSON), func(r *rivals) ([]*ptaas.Pentest, error) {
		return r.client.Pentests.List(nil).Collect(ctx)
	})
	benchList[ptaas.Webhook](b, "webhooks", n, entriesOf(wiretest.WebhookJSON), func(r *rivals) ([]*ptaas.Webhook, error) {
		return r.client.Webhooks.List(nil).Collect(ctx)
	})
	benchList[ptaas.Engagement](b, "engagements", n, entriesOf(wiretest.EngagementJSON),
		func(r *rivals) ([]*ptaas.Engagement, error) { return r.client.Engagements.List(nil).Collect(ctx) })
	benchList[ptaas.EngagementFinding](b, "engagement-findings", n, entriesOf(wiretest.EngagementFindingJSON),
		func(r *rivals) ([]*ptaas.EngagementFinding, error) {
			return r.client.EngagementFindings.List(nil).Collect(ctx)
		})
	benchList[ptaas.DASTTarget](b, "targets", n, entriesOf(wiretest.TargetJSON),
		func(r *rivals) ([]*ptaas.DASTTarget, error) { return r.client.DASTTargets.List(nil).Collect(ctx) })
	benchList[ptaas.DASTScan](b, "scans", n, entriesOf(wiretest.ScanJSON),
		func(r *rivals) ([]*ptaas.DASTScan, error) { return r.client.DASTScans.List(nil).Collect(ctx) })
	benchList[plainDASTFinding](b, "scanner-findings-with-numeric-severity", n, entriesOf(wiretest.DASTFindingJSON),
		func(r *rivals) ([]*ptaas.DASTFinding, error) { return r.client.DASTFindings.List(nil).Collect(ctx) })
	benchList[ptaas.Comment](b, "comments", n, entriesOf(wiretest.CommentJSON), func(r *rivals) ([]*ptaas.Comment, error) {
		return r.client.Comments.List(ctx, "vl_1")
	})
	benchList[ptaas.Ticket](b, "tickets", n, entriesOf(wiretest.TicketJSON), func(r *rivals) ([]*ptaas.Ticket, error) {
		return r.client.Tickets.Search(ctx, ptaas.TicketSearch{})
	})
}

// benchObjects races the calls for one object, which holds a text of the given length.
func benchObjects(b *testing.B, length int) {
	ctx, text := b.Context(), strings.Repeat("Some text. ", length/11)
	b.Run("get", func(b *testing.B) {
		r := newRivals(b, `{"data":`+strings.Replace(benchItem(1), "An account", text, 1)+`}`)
		race(b, func() error { return wiretest.ErrOf(r.client.Findings.Get(ctx, "vl_1", nil)) }, func() error {
			return r.plain(http.MethodGet, nil, new(struct{ Data plainEntry[plainFinding] }))
		})
	})
	b.Run("create", func(b *testing.B) {
		r := newRivals(b, `{"data":`+strings.Replace(entriesOf(wiretest.AssetJSON)(1), "Sells", text, 1)+`}`)
		params := ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb, Description: &text}
		race(b, func() error { return wiretest.ErrOf(r.client.Assets.Create(ctx, params)) }, func() error {
			body, _ := json.Marshal(map[string]string{"title": "Shop", "asset_type": "web", "description": text})
			return r.plain(http.MethodPost, bytes.NewReader(body), new(struct{ Data plainEntry[ptaas.Asset] }))
		})
	})
	b.Run("webhook-receiver", func(b *testing.B) {
		receiver, err := webhook.NewHandler("secret", func(context.Context, *ptaas.Event) error { return nil })
		require.NoError(b, err)
		plain := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			isAuthentic := subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Secret")), []byte("secret")) == 1
			if !isAuthentic || json.NewDecoder(r.Body).Decode(new(ptaas.Event)) != nil {
				w.WriteHeader(http.StatusBadRequest)
			}
		})
		race(b, deliverTo(b, receiver, text[:len(text)/2]), deliverTo(b, plain, text[:len(text)/2]))
	})
}

// deliverTo returns a function that sends a new event to a receiver.
func deliverTo(b *testing.B, receiver http.Handler, text string) func() error {
	srv := httptest.NewServer(receiver)
	b.Cleanup(srv.Close)
	events := 0
	return func() error {
		events++
		body := fmt.Sprintf(`{"id":"eve_%d","action":"FINDING_COMMENT_CREATED","timestamp":"2024-03-01T10:00:00Z",`+
			`"subject":{"id":"cm_1","type":"FINDING_COMMENT","associations":{"finding_id":"vl_1"}},"details":{"body":"%s"}}`, events, text)
		req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, srv.URL, strings.NewReader(body))
		req.Header.Set("X-Secret", "secret")
		resp, err := srv.Client().Do(req)
		if err != nil {
			return err
		}
		if resp.StatusCode/100 != 2 {
			b.Fatal(resp.Status)
		}
		return resp.Body.Close()
	}
}

func benchFiles(b *testing.B, length int) {
	ctx, file := b.Context(), bytes.Repeat([]byte{1}, length)
	b.Run("upload", func(b *testing.B) {
		r := newRivals(b, "")
		race(b, func() error {
			return wiretest.ErrOf(r.client.Assets.UploadAttachment(ctx, "as_1", "f.png", bytes.NewReader(file)))
		}, func() error {
			var form bytes.Buffer
			w := multipart.NewWriter(&form)
			part, _ := w.CreateFormFile("attachment", "f.png")
			_, _ = part.Write(file)
			_ = w.Close()
			return r.plain(http.MethodPost, &form, nil)
		})
	})
	b.Run("download", func(b *testing.B) {
		r := newRivals(b, string(file))
		asset := &ptaas.Asset{Attachments: []ptaas.Attachment{{ID: "at_1", FileName: "f.png", DownloadURL: r.url + "/f?signature=0123456789"}}}
		race(b, func() error { return r.client.Assets.DownloadAttachment(ctx, asset, "at_1", io.Discard) }, func() error {
			return r.plain(http.MethodGet, nil, nil)
		})
	})
}
