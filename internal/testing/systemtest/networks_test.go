package systemtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// numbered serves findings by page number, so that another limit under a cursor gives other
// rows. It passes a request whose limit is over 100 to heavy.
func numbered(total int, heavy http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		limit, _ := strconv.Atoi(query.Get("limit"))
		number, _ := strconv.Atoi(query.Get("cursor"))
		if limit > 100 && heavy != nil {
			heavy(w, r)
			return
		}
		var rows []string
		for i := range total {
			if at := time.Unix(int64(i), 0).UTC().Format(time.RFC3339); at >= query.Get("updated_at_gte") {
				rows = append(rows, fmt.Sprintf(`{"id":"vl_%d","updated_at":%q}`, i, at))
			}
		}
		if query.Get("sort") == "-updated_at" {
			slices.Reverse(rows)
		}
		var next string
		if (number+1)*limit < len(rows) {
			next = fmt.Sprint("/findings?cursor=", number+1)
		}
		wiretest.Reply(200, wiretest.PageOf(next, rows[min(number*limit, len(rows)):min((number+1)*limit, len(rows))]...))(w, r)
	}
}

func limits(srv *wiretest.Server) (sizes []string) {
	for _, line := range srv.Lines() {
		sizes = append(sizes, regexp.MustCompile(`limit=(\d+)`).FindStringSubmatch(line)[1])
	}
	return sizes
}

func countChanges(ctx context.Context, client *ptaas.Client) (n int, err error) {
	for batch, err := range client.Findings.Changes(ctx, ptaas.Checkpoint{}, nil) {
		if err != nil {
			return n, err
		}
		n += len(batch.Findings)
	}
	return n, nil
}

func TestAPageThatIsTooHeavyStepsDown(t *testing.T) {
	t.Parallel()
	small := ptaas.WithMaxResponseBytes(20_000)
	for name, heavy := range map[string]http.HandlerFunc{
		"504": wiretest.Reply(504, ""), "524": wiretest.Reply(524, ""), "no answer": wiretest.Hang, "500": wiretest.Reply(500, ""), "502": wiretest.Reply(502, ""),
		"a link that drops": wiretest.Cut(200, wiretest.PageOf("")), "the size cap": wiretest.Reply(200, wiretest.PageOf("")+strings.Repeat(" ", 20_000)),
	} {
		wiretest.Bubble(t, name+" in List", func(t *testing.T) {
			all, err := wiretest.New(t, numbered(150, heavy)).Client(small).Findings.List(nil).Collect(t.Context())
			require.NoError(t, err)
			assert.Len(t, all, 150)
		})
		wiretest.Bubble(t, name+" in Changes", func(t *testing.T) {
			n, err := countChanges(t.Context(), wiretest.New(t, numbered(150, heavy)).Client(small))
			require.NoError(t, err)
			assert.Equal(t, 150, n)
		})
		for how, o := range map[string]*ptaas.FindingListOptions{"under a cursor": {Cursor: "1"}, "from a size that was chosen": {PageSize: 1000}} {
			wiretest.Bubble(t, name+", but not "+how, func(t *testing.T) {
				srv := wiretest.New(t, numbered(150, heavy))
				require.ErrorContains(t, wiretest.ErrOf(srv.Client(small).Findings.List(o).Collect(t.Context())), "PageSize")
				assert.Equal(t, []string{"1000"}, slices.Compact(limits(srv)))
			})
		}
	}
}

func TestAnOutageAndThePageSize(t *testing.T) {
	t.Parallel()
	for status, want := range map[int][]string{
		504: {"1000", "500", "100", "100", "100"}, 500: {"1000", "1000", "500", "100", "100"}, 503: {"1000", "1000", "1000", "1000", "1000"},
	} {
		wiretest.Bubble(t, strconv.Itoa(status), func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Reply(status, ""))
			require.ErrorIs(t, wiretest.ErrOf(srv.Client().Findings.List(nil).Collect(t.Context())), ptaas.ErrServer)
			assert.Equal(t, want, limits(srv))
		})
	}
	wiretest.Bubble(t, "a saved cursor keeps the size that it was made under", func(t *testing.T) {
		findings := wiretest.New(t, wiretest.Reply(504, ""), wiretest.Reply(504, ""), numbered(250, nil)).Client().Findings
		var sizes []int
		for o := new(ptaas.FindingListOptions); len(sizes) == 0 || o.Cursor != ""; {
			page, err := findings.List(o).Page(t.Context())
			require.NoError(t, err)
			sizes, o.Cursor = append(sizes, len(page.Items)), page.NextCursor
		}
		assert.Equal(t, []int{100, 100, 50}, sizes)
	})
}

func TestEmptyPagesWithoutEnd(t *testing.T) {
	t.Parallel()
	for name, readAll := range map[string]func(context.Context, *ptaas.Client) error{
		"List": func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.Findings.List(nil).Collect(ctx))
		},
		"Changes": func(ctx context.Context, c *ptaas.Client) error { return wiretest.ErrOf(countChanges(ctx, c)) },
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			var n atomic.Int32
			srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
				if n.Add(1) > 1100 {
					w.WriteHeader(http.StatusTeapot)
				}
				wiretest.Reply(200, wiretest.PageOf(fmt.Sprint("/findings?cursor=", n.Load())))(w, r)
			})
			require.ErrorContains(t, readAll(t.Context(), srv.Client()), "1000 pages in a row with no new items")
		})
	}
}

func TestAResponseOfTooManyValuesIsRefused(t *testing.T) {
	t.Parallel()
	for _, member := range []string{`"log":[{},`, `"affected_targets":["",`} {
		name, value, _ := strings.Cut(member, "[")
		finding := `{"id":"vl_1",` + name + "[" + strings.Repeat(value, 1_000_001) + `null]}`
		client := answering(t, 200, wiretest.PageOf("", finding))
		require.ErrorContains(t, wiretest.ErrOf(client.Findings.List(&ptaas.FindingListOptions{PageSize: 1}).Collect(t.Context())), "over 1000000 JSON values")
		require.ErrorContains(t, wiretest.ErrOf(answering(t, 200, finding).Findings.Get(t.Context(), "vl_1", nil)), "over 1000000 JSON values")
	}
	commas := `{"id":"vl_1","description":"` + strings.Repeat(",", 1_000_001) + `"}`
	require.NoError(t, wiretest.ErrOf(answering(t, 200, commas).Findings.Get(t.Context(), "vl_1", nil)), "text does not count")
}

// slowLink reads each request's body at 30 KB/s. It drops the nth request after drops[n] bytes.
func slowLink(drops ...int64) (client ptaas.Option, requests *int) {
	requests = new(int)
	return ptaas.WithHTTPClient(&http.Client{Transport: wiretest.Transport(func(r *http.Request) (*http.Response, error) {
		if *requests++; *requests <= len(drops) {
			_, _ = io.CopyN(io.Discard, r.Body, drops[*requests-1])
			return nil, errors.New("connection reset")
		}
		for wiretest.ErrOf(io.CopyN(io.Discard, r.Body, 30_000)) == nil {
			select {
			case <-time.After(time.Second):
			case <-r.Context().Done():
				return nil, r.Context().Err()
			}
		}
		return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
	})}), requests
}

func TestASlowUpload(t *testing.T) {
	t.Parallel()
	file := make([]byte, 9_000_000)
	for name, tt := range map[string]struct {
		policy ptaas.RetryPolicy
		drops  []int64
		err    string
		maybe  bool
	}{
		"finishes":                               {},
		"finishes within a long MaxElapsed":      {policy: ptaas.RetryPolicy{MaxElapsed: time.Hour}},
		"ends at a MaxElapsed that was set":      {policy: ptaas.RetryPolicy{MaxElapsed: 3 * time.Minute}, err: "MaxElapsed"},
		"is resent in full after half got lost":  {drops: []int64{4_500_000}},
		"is not resent past the life of its key": {drops: []int64{10_000_000}, err: "idempotency key", maybe: true},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			link, requests := slowLink(tt.drops...)
			err := wiretest.New(t).Client(link, ptaas.WithRetry(tt.policy)).Assets.UploadLogo(t.Context(), "as_1", "f", bytes.NewReader(file))
			if tt.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tt.err)
			}
			assert.Equal(t, tt.maybe, errors.Is(err, ptaas.ErrMaybeApplied))
			assert.Equal(t, len(tt.drops)+1, *requests)
		})
	}
}

// dropping closes the connection after so many bytes of a body.
type dropping struct {
	http.ResponseWriter
	left int
}

func (d *dropping) Write(p []byte) (int, error) {
	n, err := d.ResponseWriter.Write(p[:min(len(p), d.left)])
	if d.left -= n; n < len(p) {
		_ = http.NewResponseController(d.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// store serves content with ranges, on a link that drops every 1,000 bytes.
func store(content, etag string, modified time.Time, ignored ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		for _, name := range ignored {
			r.Header.Del(name)
		}
		if etag != "" {
			w.Header().Set("ETag", etag)
		}
		select {
		case <-time.After(40 * time.Second):
		case <-r.Context().Done():
		}
		http.ServeContent(&dropping{w, 1000}, r, "f.bin", modified, strings.NewReader(content))
	}
}

func TestADownloadResumes(t *testing.T) {
	t.Parallel()
	old, edited, monday, never := strings.Repeat("0123456", 1300), strings.Repeat("abcdefg", 1300), wiretest.Instant("1999-03-01T00:00:00Z"), time.Time{}
	for name, tt := range map[string]struct {
		script []http.HandlerFunc
		want   string
		err    string
	}{
		"by its ETag":                   {script: []http.HandlerFunc{store(old, `"1"`, never)}, want: old},
		"by its date":                   {script: []http.HandlerFunc{store(old, "", monday)}, want: old},
		"not by a weak ETag":            {script: []http.HandlerFunc{store(old, `W/"1"`, never)}, want: old[:1000], err: "unexpected EOF"},
		"not into a new version":        {script: []http.HandlerFunc{store(old, `"1"`, never), store(edited, `"2"`, never)}, want: old[:1000], err: "the file changed"},
		"nor if If-Range is ignored":    {script: []http.HandlerFunc{store(old, `"1"`, never), store(edited, `"2"`, never, "If-Range")}, want: old[:1000], err: "the file changed"},
		"from the top if Range is":      {script: []http.HandlerFunc{store(old, `"1"`, never), wiretest.Reply(200, old)}, want: old},
		"from the top after a bad part": {script: []http.HandlerFunc{store(old, `"1"`, never), wiretest.Reply(206, "x", "ETag", `"1"`, "Content-Range", "bytes 5-5/9100"), wiretest.Reply(200, old)}, want: old},
		"from the top after a 416":      {script: []http.HandlerFunc{store(old, `"1"`, never), wiretest.Reply(416, ""), wiretest.Reply(200, old)}, want: old},
		"after a part that ends early": {
			script: []http.HandlerFunc{store(old, `"1"`, never), wiretest.Reply(206, old[1000:1010], "ETag", `"1"`, "Content-Range", "bytes 1000-1009/9100"), store(old, `"1"`, never)}, want: old,
		},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			var file strings.Builder
			err := wiretest.New(t, tt.script...).Client().Findings.DownloadAttachment(t.Context(), withFile, "at_1", &file)
			if tt.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tt.err)
			}
			assert.Equal(t, tt.want, file.String())
		})
	}
}

var withFile = &ptaas.Finding{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: "https://f.test/1?sig=hunter2%2B&v=1"}}}

func TestAFileStoresRefusal(t *testing.T) {
	t.Parallel()
	err := wiretest.New(t, wiretest.Reply(401, "the signature hunter2+ is stale")).Client().Findings.DownloadAttachment(t.Context(), withFile, "at_1", io.Discard)
	require.ErrorContains(t, err, "401 Unauthorized from the file store: the signature [redacted] is stale")
	assert.NotContains(t, err.Error(), "check the API token")
	require.NotErrorIs(t, err, ptaas.ErrUnauthorized)
}

func TestARotatedToken(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		tokens []string // what the source returns, one after another; the last is repeated
		want   []string
	}{
		"gets one more try":   {[]string{"old", "new"}, []string{"Bearer old", "Bearer new"}},
		"only if it differs":  {[]string{"old"}, []string{"Bearer old"}},
		"and no more than it": {[]string{"a", "b", "b", "c", "d"}, []string{"Bearer a", "Bearer b"}},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv, asked := wiretest.New(t, wiretest.Reply(401, "")), 0
			err := create(t.Context(), srv.Client(ptaas.WithTokenSource(func(context.Context) (string, error) {
				asked++
				return tt.tokens[min(asked, len(tt.tokens))-1], nil
			})))
			require.ErrorIs(t, err, ptaas.ErrUnauthorized)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
			var got []string
			for _, r := range srv.Requests() {
				got = append(got, r.Header.Get("Authorization"))
			}
			assert.Equal(t, tt.want, got)
		})
	}
}
