package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/demo"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) {
	for _, name := range demo.Variables {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

// private is in every id, name and text of the account that [newFake] makes.
const private = "Hunter2"

// newFake returns a small account that has something in every list.
func newFake(t *testing.T, opts ...ptaastest.Option) *ptaastest.Server {
	t.Helper()
	srv := ptaastest.NewServer(t, append(opts, ptaastest.WithOrgName(private+" Inc"), ptaastest.WithClock(time.Now))...)
	srv.AddPentest(ptaas.Pentest{Title: private, AssetID: srv.AddAsset(ptaas.Asset{Title: private}).ID})
	for i := range 12 {
		created := srv.Now().Add(time.Duration(i-48) * time.Hour)
		f := srv.AddFinding(ptaas.Finding{
			ID: fmt.Sprintf("vl_%02d%sabcdefghijklm", i, private), Title: private, CreatedAt: created, UpdatedAt: created.Add(time.Duration(24-2*i) * time.Hour),
			Severity: []ptaas.Severity{"low", "high", "critical"}[i%3], State: []ptaas.FindingState{"need_fix", "valid_fix"}[i%2],
		})
		srv.AddComment(f.ID, ptaas.Comment{Body: private})
	}
	srv.AddEngagementFinding(ptaas.EngagementFinding{Title: private, Severity: "high"})
	_, err := srv.Client().DASTScans.Start(t.Context(), srv.AddDASTFinding(ptaas.DASTFinding{Title: private}).TargetID)
	require.NoError(t, err)
	srv.Receive(wiretest.WebhookParams.URL, wiretest.Reply(200, ""))
	_, err = srv.Client().Webhooks.Create(t.Context(), wiretest.WebhookParams)
	require.NoError(t, err)
	return srv
}

// A proxy stands before the fake, and changes one thing.
type proxy func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder

func unchanged(_ *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	return fake()
}

// rewrite replaces a pattern in the bodies of the requests whose path and query match route.
func rewrite(route, pattern, replacement string) proxy {
	return func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		response := fake()
		if regexp.MustCompile(route).MatchString(r.URL.RequestURI()) {
			body := regexp.MustCompile(pattern).ReplaceAllString(response.Body.String(), replacement)
			response.Body.Reset()
			response.Body.WriteString(body)
		}
		return response
	}
}

// respond gives its own response to the requests whose path and query match route.
func respond(route string, status int, body string) proxy {
	return func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		if !regexp.MustCompile(route).MatchString(r.URL.RequestURI()) {
			return fake()
		}
		response := httptest.NewRecorder()
		wiretest.Reply(status, body)(response, r)
		return response
	}
}

// both puts one proxy before another.
func both(outer, inner proxy) proxy {
	return func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		return outer(r, func() *httptest.ResponseRecorder { return inner(r, fake) })
	}
}

// withHeader sets headers, given as names and values, in the responses to the requests that match route.
func withHeader(route string, pairs ...string) proxy {
	return func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		response := fake()
		for i := 0; i < len(pairs) && regexp.MustCompile(route).MatchString(r.URL.RequestURI()); i += 2 {
			response.Header().Set(pairs[i], pairs[i+1])
		}
		return response
	}
}

// cutOff is a header that has the connection drop before the body.
const cutOff = "Cut-Off"

// editQuery changes each request's query.
func editQuery(edit func(url.Values)) proxy {
	return func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
		query := r.URL.Query()
		edit(query)
		r.URL.RawQuery = query.Encode()
		return fake()
	}
}

func swap(name, from, to string) proxy {
	return editQuery(func(query url.Values) {
		if query.Get(name) == from {
			query.Set(name, to)
		}
	})
}

func ignore(name string) proxy { return editQuery(func(query url.Values) { query.Del(name) }) }

func shift(name string, by time.Duration) proxy {
	return editQuery(func(query url.Values) {
		if t, err := time.Parse(time.RFC3339, query.Get(name)); err == nil {
			query.Set(name, t.Add(by).Format(time.RFC3339Nano))
		}
	})
}

type outcome struct {
	code           int
	stdout, stderr string
	requests       int
}

// linesWith returns the names of the checks that have a verdict.
func (o outcome) linesWith(v verdict) (names []string) {
	for line := range strings.Lines(o.stdout) {
		if strings.HasPrefix(line, string(v)+" ") {
			names = append(names, strings.TrimSpace(line[9:34]))
		}
	}
	return names
}

func runOn(t *testing.T, srv *ptaastest.Server, p proxy, args ...string) (o outcome) {
	t.Helper()
	transport := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
		o.requests++
		assert.Equal(t, http.MethodGet, r.Method)
		r = r.Clone(r.Context())
		response := p(r, func() *httptest.ResponseRecorder {
			response := httptest.NewRecorder()
			srv.ServeHTTP(response, r)
			return response
		})
		if response == nil {
			return nil, fmt.Errorf("dial %s.example: refused", private)
		}
		response.Header().Del("Content-Length")
		var body io.Reader = response.Body
		if response.Header().Get(cutOff) != "" {
			body = iotest.ErrReader(io.ErrUnexpectedEOF)
		}
		return &http.Response{StatusCode: response.Code, Header: response.Header(), Body: io.NopCloser(body)}, nil
	})
	var stdout, stderr strings.Builder
	o.code = run(t.Context(), args, &stdout, &stderr,
		ptaas.WithToken(srv.APIToken()), ptaas.WithBaseURL(wiretest.Base), ptaas.FromEnv(), ptaas.WithHTTPClient(&http.Client{Transport: transport}))
	o.stdout, o.stderr = stdout.String(), stderr.String()
	assert.LessOrEqual(t, o.requests, 70)
	return o
}

func assertIsPublic(t *testing.T, srv *ptaastest.Server, o outcome) {
	t.Helper()
	secrets := regexp.QuoteMeta(srv.APIToken()) + "|" + regexp.QuoteMeta(srv.OrgToken())
	assert.NotRegexp(t, "(?i)"+private+"|https?:|api.test|\x1b|"+`\b(or|as|pt|vl|wb|cm|scr|scrf|dt|dsc|dfi|req)_\w{8}|`+secrets, o.stdout+o.stderr)
}

func TestItPassesOnTheFake(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]ptaastest.Option{
		"demo data": nil, "offset cursors": {ptaastest.WithOffsetCursors()},
		"rate limit": {ptaastest.WithRateLimit(100, 20), ptaastest.WithClock(time.Now)}, "low rate limit": {ptaastest.WithRateLimit(20, 20), ptaastest.WithClock(time.Now)},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := ptaastest.NewServer(t, opts...)
			demo.Seed(srv)
			o := runOn(t, srv, unchanged)
			assert.Equal(t, exitOK, o.code, o.stdout)
			assert.Subset(t, o.linesWith(ok), []string{"GET /findings", "paging", "filter by updated_at", "logs and updated_at", "an unknown id", "time-based paging", "filter by state"})
			assertIsPublic(t, srv, o)
		})
	}
	wiretest.Bubble(t, "something in every list", func(t *testing.T) {
		o := runOn(t, newFake(t, ptaastest.WithRateLimit(100, 20)), unchanged)
		assert.Len(t, o.linesWith(ok), len(checks), o.stdout)
	})
	wiretest.Bubble(t, "an empty organization", func(t *testing.T) {
		o := runOn(t, ptaastest.NewServer(t), unchanged)
		assert.Equal(t, exitOK, o.code)
		assert.Equal(t, []string{"the Date header", "GET /orgs"}, o.linesWith(ok))
	})
	for findings, want := range map[int]verdict{2: skipped, 4: ok} {
		wiretest.Bubble(t, fmt.Sprint(findings, " findings"), func(t *testing.T) {
			srv := ptaastest.NewServer(t)
			for i := range findings {
				srv.AddFinding(ptaas.Finding{ID: fmt.Sprint("vl_", i, "111"), CreatedAt: srv.Now().Add(time.Duration(-i) * time.Hour)})
			}
			o := runOn(t, srv, unchanged)
			assert.Contains(t, o.linesWith(want), "paging")
			assert.Contains(t, o.linesWith(ok), "an unknown id")
		})
	}
	wiretest.Bubble(t, "findings that are all alike", func(t *testing.T) {
		srv := ptaastest.NewServer(t)
		for range 10 {
			srv.AddFinding(ptaas.Finding{CreatedAt: srv.Now(), Severity: "low"})
		}
		o := runOn(t, srv, unchanged)
		assert.Equal(t, exitOK, o.code)
		assert.Subset(t, o.linesWith(skipped), []string{"paging", "sort by created_at", "filter by severity"})
	})
}

func TestEachDifference(t *testing.T) {
	t.Parallel()
	const message = `{"error":{"message":"` + private + `"}}`
	type difference struct {
		proxy proxy
		check string
		says  string
	}
	differences := map[string]difference{
		"an unreadable value":       {rewrite(`^/findings\?`, `"impact":\d`, `"impact":"`+private+`"`), "GET /findings", "cannot be read: impact"},
		"one in a Get":              {rewrite(`^/pentests/`, `"targets":\[]`, `"targets":{}`), "GET /pentests", "cannot be read: targets"},
		"one in a comment":          {rewrite(`/comments$`, `"edited":false`, `"edited":[]`), "a finding's comments", "cannot be read: edited"},
		"another envelope":          {rewrite(`^/assets\?`, `"data"`, `"items"`), "GET /assets", "status 200, with a body"},
		"an asset with no id":       {rewrite(`^/assets\?`, `"id"`, `"uid"`), "GET /assets", "has no id"},
		"a new severity":            {rewrite(`^/findings\?limit=1000$`, `"critical"`, `"urgent"`), "GET /findings", "does not know these severities: urgent"},
		"a private severity":        {rewrite(`^/engagement_findings`, `"high"`, `"ask `+private+`"`), "GET /engagement_findings", "does not know these severities: (not shown)"},
		"a scanner's severity":      {rewrite(`^/dast/findings`, `"severity":"20"`, `"severity":25`), "GET /dast/findings", "does not know these severities: 25"},
		"its renamed severity":      {rewrite(`^/dast/findings`, `"severity"`, `"risk"`), "scanner finding fields", "/dast/findings is missing these fields: severity"},
		"no link":                   {rewrite(`^/findings`, `"next_page":"[^"]*"`, `"next_page":null`), "paging", "no link"},
		"a link that skips":         {rewrite(`cursor=`, `"created_at":"\d{4}`, `"created_at":"2001`), "paging", "not have the same findings"},
		"a foreign link":            {rewrite(`limit=2&`, `"next_page":"`, `"next_page":"https://`+private+`.example`), "paging", "cannot use"},
		"a late log entry":          {rewrite(`^/findings\?limit=1000$`, `"timestamp":"\d{4}`, `"timestamp":"2001`), "logs and updated_at", "later than updated_at"},
		"no image tokens":           {respond(`render_format`, 400, message), "images as tokens", "status 400"},
		"a 403 for no finding":      {respond(`^/findings/.*111$`, 403, message), "an unknown id", "status 403"},
		"a 404 in HTML":             {respond(`^/findings/.*111$`, 404, "<p>"+private), "an unknown id", "status 404"},
		"a blank 404":               {respond(`^/findings/.*111$`, 404, ""), "an unknown id", "instead of a 404 with the service's error object"},
		"a 404 in other JSON":       {respond(`^/findings/.*111$`, 404, `{"error":"Not Found"}`), "an unknown id", "status 404"},
		"a 200 for no finding":      {respond(`^/findings/.*111$`, 200, `{"resource":{"id":"vl_other"}}`), "an unknown id", "status 200 instead of a 404"},
		"an ignored severity":       {ignore("severity"), "filter by severity", "severity=critical selects"},
		"critical selects none":     {swap("severity", "critical", "other"), "filter by severity", "severity=critical selects"},
		"a state selects others":    {swap("state", "valid_fix", "need_fix"), "filter by state", "state=valid_fix selects"},
		"a hidden finding":          {rewrite(`limit=6&sort=created_at`, `"id":"vl_07`, `"id":"vl_08`), "time-based paging", "missed 1 of the findings"},
		"a refused second page":     {respond(`cursor=`, 400, message), "paging", "more than one page will fail"},
		"a refused severity":        {respond(`severity=critical`, 422, message), "filter by severity", "422 for severity=critical. A list with that filter will fail"},
		"a refused state":           {respond(`state=need_fix`, 400, message), "filter by state", "400 for state=need_fix"},
		"a listed finding's 404":    {respond(`^/findings/[^/]*$`, 404, message), "GET /findings", "404 for a finding that is still listed"},
		"an engagement's 404":       {respond(`^/engagement_findings/`, 404, message), "GET /engagement_findings", "404 for a finding that is still listed"},
		"the scanner's 404":         {respond(`^/dast/findings/`, 404, message), "GET /dast/findings", "404 for a finding that is still listed"},
		"a 500 beside a difference": {both(respond(`severity=critical`, 500, message), swap("severity", "low", "high")), "filter by severity", "severity=low selects"},
		"no Date header": {func(_ *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			response := fake()
			response.Header().Del("Date")
			return response
		}, "the Date header", "no valid Date header"},
	}
	for _, field := range []string{"id", "title", "state", "severity", "created_at", "updated_at"} {
		differences["a renamed "+field] = difference{rewrite(`^/findings`, `"`+field+`":`, `"renamed":`), "a finding's fields", "is missing these fields: " + field}
	}
	for _, field := range []string{"created_at", "updated_at"} {
		differences["sort="+field] = difference{swap("sort", field, "severity"), "sort by " + field, "sort=" + field}
		differences["sort=-"+field] = difference{swap("sort", "-"+field, field), "sort by " + field, "sort=-" + field}
		differences["a refused sort="+field] = difference{respond("sort=-"+field, 400, message), "sort by " + field, "400 for sort=-" + field + ". Changes and watch will fail"}
		for _, bound := range []string{field + "_gte", field + "_lte"} {
			differences[bound+" refused"] = difference{respond(bound, 422, message), "filter by " + field, "Changes and watch will fail"}
			for name, p := range map[string]proxy{" ignored": ignore(bound), " late": shift(bound, 2*time.Second), " early": shift(bound, -2*time.Second)} {
				differences[bound+name] = difference{p, "filter by " + field, "over a second"}
			}
		}
	}
	for name, tt := range differences {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := newFake(t)
			o := runOn(t, srv, tt.proxy)
			assert.Equal(t, exitDiffers, o.code)
			assert.Regexp(t, "(?m)^DIFFERS +"+regexp.QuoteMeta(tt.check)+" .*"+regexp.QuoteMeta(tt.says), o.stdout)
			assertIsPublic(t, srv, o)
		})
	}
}

func TestWhatIsNoDifference(t *testing.T) {
	t.Parallel()
	const message = `{"error":{"message":"` + private + `"}}`
	for want, p := range map[string]proxy{
		`note +GET /pentests .*Extra: \(not shown\), image`:    rewrite(`^/pentests`, `"tag":`, `"image":1,"as_`+private+`abcdefghijklmno":1,"tag":`),
		`note +GET /findings .*treats as open: parked`:         rewrite(`^/findings/`, `"state":"need_fix"`, `"state":"parked"`),
		`note +GET /dast/findings .*403`:                       respond(`^/dast`, 403, message),
		`note +GET /engagements .*404`:                         respond(`^/engagement`, 404, "<html>"),
		`note +scanner finding fields .*404`:                   respond(`^/dast`, 404, message),
		`note +the rate limit's headers`:                       unchanged,
		`skipped +GET /webhooks .*403`:                         respond(`^/webhooks`, 403, message),
		`skipped +GET /assets .*500`:                           respond(`^/assets/`, 500, message),
		`skipped +filter by state .*limit of 70 requests`:      both(withHeader("", "Retry-After", "1"), respond(`^/(assets|pentests)`, 429, "")),
		`skipped +GET /assets .*no complete response`:          withHeader(`^/assets`, cutOff, "yes"),
		`skipped +logs and updated_at`:                         rewrite(`^/findings`, `"timestamp":"[^"]*"`, `"timestamp":null`),
		`skipped +logs and updated_at +No finding`:             rewrite(`^/findings\?limit=1000$`, `"updated_at":"[^"]*"`, `"updated_at":null`),
		`note +the rate limit's headers .*missing`:             withHeader("", "X-Rate-Limit-Get-Limit", "100"),
		`note +the rate limit's headers .*headers are missing`: withHeader("", "X-Rate-Limit-Remaining", "99"),
		`note +the rate limit's headers .*200 reads`:           withHeader("", "X-Rate-Limit-Get-Limit", "200", "X-Rate-Limit-Remaining", "199"),
		`ok +an unknown id .*404`:                              respond(`^/findings/.*111$`, 404, `[{"message":"not found"}]`),
		`ok +a finding's fields`:                               rewrite(`^/findings\?limit=1000$`, `"severity":"\w+"`, `"severity":null`),
		`note +time-based paging .*Cursor paging missed 1`:     rewrite(`cursor=.*limit=6$`, `"id":"vl_07`, `"id":"vl_08`),
		`ok +filter by severity`:                               rewrite(`^/findings`, `"high"`, `"High"`),
		`ok +filter by updated_at`:                             shift("updated_at_gte", -time.Second),
	} {
		wiretest.Bubble(t, want, func(t *testing.T) {
			srv := newFake(t)
			o := runOn(t, srv, p)
			assert.Equal(t, exitOK, o.code)
			assert.Regexp(t, "(?m)^"+want, o.stdout)
			assertIsPublic(t, srv, o)
		})
	}
}

func TestAFailedCheckOfTheFindingsDoesNotPass(t *testing.T) {
	t.Parallel()
	for want, p := range map[string]proxy{
		`GET /findings .*500`:        respond(`^/findings/[^/]*$`, 500, ""),
		`GET /findings .*403`:        respond(`^/findings/.*klm$`, 403, ""),
		`paging .*500`:               respond(`cursor=`, 500, ""),
		`paging .*404`:               respond(`cursor=`, 404, ""),
		`sort by updated_at .*503`:   respond(`sort=-updated_at`, 503, ""),
		`filter by created_at .*401`: respond(`created_at_lte`, 401, ""),
		`filter by severity .*500`:   respond(`severity=critical`, 500, ""),
		`filter by severity .*503`: both(respond(`severity=critical`, 503, ""), // And then another value's finding is edited.
			both(swap("severity", "low", "other"), rewrite(`^/findings/`, `"updated_at":"\d{4}`, `"updated_at":"2001`))),
		`filter by state .*500`:                   respond(`state=`, 500, ""),
		`an unknown id .*503`:                     respond(`^/findings/.*111$`, 503, ""),
		`images as tokens .*no complete response`: withHeader(`render_format`, cutOff, "yes"),
		`images as tokens .*503`:                  respond(`render_format`, 503, ""),
		`GET /engagement_findings .*500`:          respond(`^/engagement_findings`, 500, ""),
		`GET /dast/findings .*403`:                respond(`^/dast/findings/`, 403, ""),
	} {
		wiretest.Bubble(t, want, func(t *testing.T) {
			srv := newFake(t)
			o := runOn(t, srv, p)
			assert.Equal(t, exitCannotCheck, o.code)
			assert.Regexp(t, "(?m)^skipped +"+want, o.stdout)
			assert.Regexp(t, "\nThe check is incomplete.*\n$", o.stdout)
			assertIsPublic(t, srv, o)
		})
	}
}

func TestItSaysWhenItWaitsAndGivesUpInTheEnd(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ readsAMinute, code int }{
		"a low limit":      {20, exitOK},
		"a very low limit": {3, exitCannotCheck},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			start := time.Now()
			o := runOn(t, newFake(t, ptaastest.WithRateLimit(tt.readsAMinute, 20)), unchanged)
			assert.Equal(t, tt.code, o.code, o.stdout)
			assert.Contains(t, o.stderr, "waiting for the rate limit")
			assert.LessOrEqual(t, time.Since(start), 5*time.Minute)
		})
	}
	wiretest.Bubble(t, "a refusal with no headers", func(t *testing.T) {
		assert.Contains(t, runOn(t, newFake(t), respond(`^/webhooks`, 509, "")).stderr, "waiting for the rate limit")
	})
	wiretest.Bubble(t, "lists that hang", func(t *testing.T) {
		start := time.Now()
		o := runOn(t, newFake(t), func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			if regexp.MustCompile(`^/(assets|pentests|webhooks)`).MatchString(r.URL.Path) {
				<-r.Context().Done()
				return nil
			}
			return fake()
		})
		assert.Equal(t, exitCannotCheck, o.code)
		assert.Regexp(t, "(?m)^skipped +filter by state .*5 minutes", o.stdout)
		assert.Equal(t, 5*time.Minute, time.Since(start))
	})
}

func TestEachCheckHasANameOfItsOwn(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, check := range checks {
		assert.False(t, seen[check.name], check.name)
		seen[check.name] = true
	}
}

func TestAnEmptyOrganizationTokenIsRefused(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, {"-env"}} {
		o := runOn(t, ptaastest.NewServer(t), rewrite("", `"token":"[^"]*"`, `"token":null`), args...)
		assert.Equal(t, exitCannotCheck, o.code)
		assert.Contains(t, o.stderr, "no token")
		assert.NotContains(t, o.stdout, "export")
	}
}

func TestFindingsThatChangeDuringTheCheckAreNoDifference(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*ptaastest.Server, *ptaas.Finding){
		"edited": func(srv *ptaastest.Server, f *ptaas.Finding) {
			srv.UpdateFinding(f.ID, func(f *ptaas.Finding) { f.State, f.Severity = "wont_fix", "medium" })
		},
		"deleted": func(srv *ptaastest.Server, f *ptaas.Finding) { srv.DeleteFinding(f.ID) },
	} {
		for at := 3; at < 38; at++ {
			wiretest.Bubble(t, fmt.Sprint(name, " before request ", at), func(t *testing.T) {
				srv, requests := newFake(t, ptaastest.WithOffsetCursors()), 0
				findings, err := srv.Client().Findings.List(nil).Collect(t.Context())
				require.NoError(t, err)
				o := runOn(t, srv, func(_ *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
					if requests++; requests == at {
						change(srv, findings[0])
						change(srv, findings[11])
					}
					return fake()
				})
				assert.Equal(t, exitOK, o.code, o.stdout)
			})
		}
	}
}

func TestItNamesTheVariableThatIsWrong(t *testing.T) {
	t.Parallel()
	for want, p := range map[string]proxy{
		"status 401. Check PTAAS_API_TOKEN, and PTAAS_REGION":  respond("", 401, ""),
		"status 406. Check PTAAS_VENDOR":                       respond("", 406, ""),
		"status 404. Check PTAAS_BASE_URL":                     respond("", 404, private),
		"cannot use. Check PTAAS_BASE_URL":                     respond("", 200, "<html>"+private),
		"no complete response. Check PTAAS_BASE_URL":           func(*http.Request, func() *httptest.ResponseRecorder) *httptest.ResponseRecorder { return nil },
		"no organizations. Check PTAAS_API_TOKEN":              respond("", 200, `{"data":[]}`),
		"/findings returned status 403. Check PTAAS_API_TOKEN": respond("^/findings", 403, ""),
		"404. Check PTAAS_API_TOKEN: the organization's token": respond("^/findings", 404, ""),
	} {
		wiretest.Bubble(t, want, func(t *testing.T) {
			srv := newFake(t)
			o := runOn(t, srv, p)
			assert.Equal(t, exitCannotCheck, o.code)
			assert.Contains(t, o.stderr, want)
			assertIsPublic(t, srv, o)
		})
	}
}

func TestHelpIsNoFailure(t *testing.T) {
	t.Parallel()
	o := runOn(t, ptaastest.NewServer(t), unchanged, "-h")
	assert.Equal(t, exitOK, o.code)
	assert.Regexp(t, `(?s)PTAAS_API_TOKEN.*Exit codes.*-org name`, o.stderr)
}

func TestTheChoiceOfOrganization(t *testing.T) {
	srv := ptaastest.NewServer(t)
	assert.Equal(t, "export PTAAS_ORG_TOKEN='"+srv.OrgToken()+"'\n", runOn(t, srv, unchanged, "-env").stdout)
	assert.Equal(t, `export PTAAS_ORG_TOKEN='a'\''; b'`+"\n", runOn(t, srv, rewrite("", `"token":"[^"]*"`, `"token":"a'; b"`), "-env").stdout)

	labs, twin := srv.AddOrg("Acme Labs"), srv.AddOrg("Twin")
	srv.AddOrg("twin")
	for _, tt := range []struct {
		args            []string
		token           string
		checks, refusal string
	}{
		{checks: srv.OrgToken()},
		{token: labs.OrgToken(), checks: labs.OrgToken()},
		{args: []string{"-org", " acme LABS"}, token: "stale", checks: labs.OrgToken()},
		{args: []string{"-org", twin.OrgID()}, checks: twin.OrgToken()},
		{args: []string{"-org", "twin"}, refusal: "2 organizations have that name"},
		{args: []string{"-org", "nobody"}, refusal: `"Acme Labs"`},
		{args: []string{"-env"}, refusal: `"Acme Labs"`},
		{args: []string{"-org", "Acme", "Labs"}, refusal: "put quotes"},
		{token: "stale", refusal: "Check PTAAS_ORG_TOKEN"},
	} {
		t.Setenv("PTAAS_ORG_TOKEN", tt.token)
		var checked string
		o := runOn(t, srv, func(r *http.Request, fake func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			checked = cmp.Or(r.Header.Get("X-Org-Token"), checked)
			return fake()
		}, tt.args...)
		assert.NotRegexp(t, "Acme|export", o.stdout)
		if tt.refusal == "" {
			assert.Equal(t, outcome{code: exitOK, stdout: o.stdout, requests: o.requests}, o)
			assert.Equal(t, tt.checks, checked)
		} else {
			assert.Equal(t, exitCannotCheck, o.code)
			assert.Contains(t, o.stderr, tt.refusal)
		}
	}
	t.Setenv("PTAAS_ORG_TOKEN", "stale")
	assert.Contains(t, runOn(t, srv, respond("^/findings", 404, "")).stderr, "status 404. Check PTAAS_ORG_TOKEN")
	assert.Equal(t, "export PTAAS_ORG_TOKEN='"+labs.OrgToken()+"'\n", runOn(t, srv, unchanged, "-org", "acme labs", "-env").stdout)
}
