package systemtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

const perPage = 1000

func benchCreated(n int) time.Time {
	return wiretest.Instant("2024-03-01T10:00:00.123Z").Add(time.Duration(n) * 7007 * time.Millisecond)
}

// benchItem returns a list item of about 3 KB that has every member, with the escapes of
// markdown prose. Each text is unique, so a decoder's string cache cannot flatter it.
func benchItem(n int) string {
	prose := func(sentences int) string {
		return fmt.Sprint(n, " ", strings.Repeat(`The \"q\" parameter is echoed into the page without encoding, so a crafted link runs script in the session of whoever opens it.\n`, sentences))
	}
	at := func(step int) string {
		return benchCreated(n).Add(time.Duration(step) * time.Second).Format("2006-01-02T15:04:05.000Z")
	}
	return fmt.Sprintf(`{"resource":{"id":"vl_%022[1]d","tag":"#PT%[2]d_%[1]d","title":"Reflected XSS in search %[1]d","description":"%[3]s",`+
		`"type_category":"Cross-Site Scripting (XSS)","labels":[{"name":"web"},{"name":"sprint-%[2]d"}],"impact":5,"likelihood":4,"severity":"high",`+
		`"affected_targets":["https://shop.example.com/search/%[1]d","192.0.2.1"],"proof_of_concept":"%[4]s","severity_justification":"%[5]s",`+
		`"suggested_fix":"%[6]s","prerequisites":"An account","http_request":"GET /search?q=%[1]d HTTP/1.1\r\nHost: shop.example.com",`+
		`"pentest_id":"pt_%022[2]d","asset_id":"as_%022[2]d","log":[{"action":"created","timestamp":"%[7]s"},`+
		`{"action":"likelihood_changed","value":4,"timestamp":"%[8]s"},{"action":"impact_changed","value":5,"timestamp":"%[8]s"},`+
		`{"action":"state_changed","value":"need_fix","timestamp":"%[9]s"},{"action":"state_changed","value":"check_fix","timestamp":"%[10]s"}],`+
		`"state":"check_fix","created_at":"%[7]s","updated_at":"%[10]s","attachments":[{"id":"at_%022[1]d","file_name":"proof-%[1]d.png",`+
		`"download_url":"https://files.example.com/%[1]d?signature=%040[1]d"}],"cvsss":[{"score":6.1,"severity":"Medium",`+
		`"vector":"CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N","version":"3.1"}],"cwes":[{"id":79,"name":"Cross-site Scripting"}],`+
		`"ref_key":"SEC-%[1]d","predecessor_id":null,"successor_id":null},"links":{"ui":{"url":"https://api.example.com/links/%060[1]d"}}}`,
		n, n/250, prose(5), prose(4), prose(1), prose(2), at(0), at(1), at(2), at(3))
}

// benchService serves findings on loopback. It obeys limit, cursor, created_at_gte and a descending sort.
type benchService struct {
	url      string
	findings int
	http     *http.Client
	items    []byte // the JSON of all, each with a comma after it
	starts   []int  // of each item, and then the end
	queries  []string
}

func newBenchService(b *testing.B, findings int, latency time.Duration) *benchService {
	b.Helper()
	s := &benchService{findings: findings, starts: []int{0}}
	for n := range findings {
		s.items = append(s.items, benchItem(n)+","...)
		s.starts = append(s.starts, len(s.items))
	}
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.queries = append(s.queries, r.URL.RawQuery)
		items, next := s.page(r.URL.Query())
		head, tail := `{"data":[`, `],"pagination":{"next_page":`+next+`,"prev_page":null}}`
		time.Sleep(latency)
		w.Header().Set("Content-Length", strconv.Itoa(len(head)+len(items)+len(tail)))
		_, _ = io.WriteString(w, head)
		_, _ = w.Write(items)
		_, _ = io.WriteString(w, tail)
	}))
	b.Cleanup(srv.Close)
	s.url, s.http = srv.URL, srv.Client()
	return s
}

// page returns the items that a query asks for, and the JSON of the link to the next page.
func (s *benchService) page(query url.Values) (items []byte, next string) {
	limit, _ := strconv.Atoi(query.Get("limit"))
	if strings.HasPrefix(query.Get("sort"), "-") {
		for n := s.findings - 1; n >= s.findings-limit; n-- {
			items = append(items, s.items[s.starts[n]:s.starts[n+1]]...)
		}
		return items[:len(items)-1], "null"
	}
	first, _ := strconv.Atoi(query.Get("cursor"))
	if query.Has("created_at_gte") {
		from := wiretest.Instant(query.Get("created_at_gte"))
		first = sort.Search(s.findings, func(n int) bool { return !benchCreated(n).Before(from) })
	}
	end := min(first+limit, s.findings)
	next = "null"
	if end < s.findings {
		next = fmt.Sprintf(`"/findings?cursor=%d"`, end)
	}
	return s.items[s.starts[first] : s.starts[end]-1], next
}

func (s *benchService) get(b *testing.B, link string, read func(io.Reader) error) {
	b.Helper()
	req, err := http.NewRequestWithContext(b.Context(), http.MethodGet, s.url+link, nil)
	require.NoError(b, err)
	resp, err := s.http.Do(req)
	require.NoError(b, err)
	defer resp.Body.Close()
	require.NoError(b, read(resp.Body))
}

// floor makes the given requests, and discards the bytes.
func (s *benchService) floor(b *testing.B, queries []string) {
	b.Helper()
	for _, query := range queries {
		s.get(b, "/findings?"+query, func(body io.Reader) error { return wiretest.ErrOf(io.Copy(io.Discard, body)) })
	}
}

// plainFinding is ptaas.Finding, less the one field that has a decoder of ours.
type plainFinding struct {
	ptaas.Finding
	Log []plainLogEntry `json:"log"`
}

type plainLogEntry struct {
	Action    string    `json:"action"`
	Value     any       `json:"value"`
	Timestamp time.Time `json:"timestamp"`
}

// loop is what a user would write with net/http and encoding/json.
func (s *benchService) loop(b *testing.B, each func()) {
	b.Helper()
	for link := "/findings?cursor=0"; link != ""; {
		var page struct {
			Data []struct {
				Resource plainFinding `json:"resource"`
				Links    struct {
					UI struct {
						URL string `json:"url"`
					} `json:"ui"`
				} `json:"links"`
			} `json:"data"`
			Pagination struct {
				Next string `json:"next_page"`
			} `json:"pagination"`
		}
		s.get(b, link+"&limit=1000", func(body io.Reader) error { return json.NewDecoder(body).Decode(&page) })
		for range page.Data {
			each()
		}
		link = page.Pagination.Next
	}
}

func (s *benchService) sdk(b *testing.B, each func()) {
	b.Helper()
	client, err := ptaas.NewClient(ptaas.WithBaseURL(s.url), ptaas.WithToken("t"), ptaas.WithOrgToken("o"))
	require.NoError(b, err)
	n := 0
	for _, err := range client.Findings.List(nil).All(b.Context()) {
		if err != nil {
			b.Fatal(err)
		}
		n++
		each()
	}
	require.Equal(b, s.findings, n)
}

// working returns a caller's body that spends d on each page, as if waiting for a tracker.
func working(d time.Duration) func() {
	n := 0
	return func() {
		if n++; n%perPage == 0 {
			time.Sleep(d)
		}
	}
}

// BenchmarkFindings runs the SDK, the plain loop and the floor in turn, and reports ratios.
func BenchmarkFindings(b *testing.B) {
	for _, c := range []struct {
		name          string
		latency, work time.Duration
	}{{"no-latency", 0, 0}, {"latency", 250 * time.Millisecond, 0}, {"latency-and-work", 125 * time.Millisecond, 250 * time.Millisecond}} {
		b.Run(c.name, func(b *testing.B) {
			s := newBenchService(b, 10_000, c.latency)
			var sdk, loop, floor time.Duration
			for b.Loop() {
				s.queries = nil
				sdk += timed(func() { s.sdk(b, working(c.work)) })
				queries := s.queries
				loop += timed(func() { s.loop(b, working(c.work)) })
				floor += timed(func() { s.floor(b, queries) })
			}
			b.ReportMetric(float64(sdk)/float64(b.N), "ns/op")
			b.ReportMetric(float64(loop)/float64(sdk), "x-loop-speed")
			b.ReportMetric(float64(sdk)/float64(floor), "x-floor-time")
		})
	}
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func BenchmarkAllocations(b *testing.B) {
	s := newBenchService(b, 10_000, 0)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		s.sdk(b, func() {})
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N*10_000), "allocs/finding")
	b.ReportMetric(float64(len(benchItem(5000))), "wire-B/finding")
}

// BenchmarkLiveHeap collects garbage four times a page, and reports the most that is left.
func BenchmarkLiveHeap(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	for _, findings := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(findings), func(b *testing.B) {
			s := newBenchService(b, findings, 0)
			live() // It takes two collections to empty a sync.Pool.
			base, peak, n := live(), 0.0, 0
			for b.Loop() {
				s.sdk(b, func() {
					if n++; n%(perPage/4) == 1 {
						peak = max(peak, live()-base)
					}
				})
			}
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

func BenchmarkUpload32MiB(b *testing.B) {
	file := make([]byte, 32<<20)
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n > int64(len(file)) {
			wiretest.Attached(w, r)
		}
	}))
	defer srv.Close()
	client, err := ptaas.NewClient(ptaas.WithBaseURL(srv.URL), ptaas.WithToken(wiretest.Token), ptaas.WithOrgToken(wiretest.OrgToken))
	require.NoError(b, err)
	for name, open := range map[string]func() io.Reader{
		"seekable": func() io.Reader { return bytes.NewReader(file) },
		"one-shot": func() io.Reader { return io.LimitReader(bytes.NewReader(file), 1<<30) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, wiretest.ErrOf(client.Assets.UploadAttachment(context.Background(), "as_1", "f", open())))
			}
		})
	}
}

// BenchmarkChains compares ten times the findings, in pairs and in one chain, in random order.
func BenchmarkChains(b *testing.B) {
	linked := func(n, length int) []*ptaas.Finding {
		findings := make([]*ptaas.Finding, n)
		for i := range findings {
			findings[i] = &ptaas.Finding{ID: fmt.Sprint("vl_", i)}
			if i%length > 0 {
				findings[i].PredecessorID, findings[i-1].SuccessorID = findings[i-1].ID, findings[i].ID
			}
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(n, reflect.Swapper(findings))
		return findings
	}
	for name, sizes := range map[string][2][]*ptaas.Finding{
		"100000-in-pairs":    {linked(10_000, 2), linked(100_000, 2)},
		"10000-in-one-chain": {linked(1000, 1000), linked(10_000, 10_000)},
	} {
		b.Run(name, func(b *testing.B) {
			var small, large time.Duration
			for b.Loop() {
				small += timed(func() { ptaas.Chains(sizes[0]) })
				large += timed(func() { ptaas.Chains(sizes[1]) })
			}
			b.ReportMetric(float64(large)/float64(b.N), "ns/op")
			b.ReportMetric(float64(large)/float64(small), "x-tenth-time")
		})
	}
}
