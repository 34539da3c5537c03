package systemtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// renderings returns v as fmt and slog print it.
func renderings(v any) string {
	return renderingsWith(v, "%v", "%+v", "%#v", "%s", "%q", "%d", "%10.20s")
}

func renderingsWith(v any, verbs ...string) string {
	var out bytes.Buffer
	for _, verb := range verbs {
		fmt.Fprintf(&out, verb+"\n", v)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	return out.String()
}

func TestSecretsPrintRedacted(t *testing.T) {
	t.Parallel()
	secret := ptaas.Secret("hunter2")
	for _, v := range []any{
		secret, &secret, ptaas.Org{Token: secret}, &ptaas.Org{Token: secret}, &v1.Org{Token: secret}, &v1.Token{Secret: secret},
		ptaas.PentestParams{TestCredentials: secret}, ptaas.WebhookCreateParams{Secret: secret}, ptaas.WebhookUpdateParams{Secret: &secret},
	} {
		assert.NotContains(t, renderings(v), "hunter2")
		assert.Contains(t, renderings(v), "[redacted]")
	}
	assert.Equal(t, "hunter2", string(secret), "logging changes nothing")

	stored, err := json.Marshal(ptaas.Org{Token: secret})
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":"","name":"","token":"hunter2"}`, string(stored))
}

func TestNoRenderingOfAClientShowsAToken(t *testing.T) {
	t.Parallel()
	opts := []ptaas.Option{ptaas.WithToken("hunter2"), ptaas.WithOrgToken("hunter2"), ptaas.WithBaseURL("https://api.test")}
	client, err := ptaas.NewClient(opts...)
	require.NoError(t, err)
	old, err := v1.NewClient(opts...)
	require.NoError(t, err)
	for _, v := range []any{client, *client, client.Findings, client.ForOrg(&ptaas.Org{Token: "hunter2"}), client.Findings.List(nil), old, old.Tokens, opts} {
		assert.NotContains(t, renderings(v), "hunter2")
	}
}

func TestErrorsAndLogsHoldNoSecret(t *testing.T) {
	t.Parallel()
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			text := fmt.Sprint(r.Header, " ", r.RequestURI)
			wiretest.Reply(status, fmt.Sprintf(`{"error":{"message":%q},"echo":[%s]}`, text, body), "X-Request-Id", text)(w, r)
		}
	}
	leaky := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("proxy: %v: %w", r.Header, &url.Error{Op: "Get", URL: r.URL.String(), Err: fmt.Errorf("no route to %s", r.URL)})
	})
	signed := &ptaas.Finding{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: "https://f.test/1?sig=hunter2"}}}
	const secret = `"<hunter2>"`

	for name, answer := range map[string]http.HandlerFunc{"401": echo(401), "503": echo(503), "200": echo(200), "dropped": wiretest.Drop, "transport": nil} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			srv := wiretest.New(t, answer)
			if answer == nil {
				srv.HTTP = &http.Client{Transport: leaky}
			}
			c := srv.Client(ptaas.WithToken("api-hunter2"), ptaas.WithOrgToken("org-hunter2"),
				ptaas.WithLogger(slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))))
			errs := []error{
				wiretest.ErrOf(c.Findings.List(nil).Collect(t.Context())),
				wiretest.ErrOf(c.Pentests.Create(t.Context(), wiretest.Changed(wiretest.PentestParams, func(p *ptaas.PentestParams) { p.TestCredentials = secret }))),
				wiretest.ErrOf(c.Webhooks.Create(t.Context(), wiretest.Changed(wiretest.WebhookParams, func(p *ptaas.WebhookCreateParams) { p.Secret = secret }))),
				wiretest.ErrOf(c.Webhooks.Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Secret: new(ptaas.Secret(secret))})),
			}
			if name != "200" {
				errs = append(errs, c.Findings.DownloadAttachment(t.Context(), signed, "at_1", io.Discard))
			}
			for _, err := range errs {
				require.Error(t, err)
				assert.NotContains(t, renderings(err), "hunter2")
				if apiErr := new(*ptaas.APIError); name == "401" && assert.ErrorAs(t, err, apiErr) {
					assert.NotContains(t, string((*apiErr).Body), "hunter2")
				}
			}
			assert.NotContains(t, logged.String(), "hunter2")
			assert.Contains(t, logged.String(), "method=GET path=/findings attempt=1")
		})
	}
}

func TestAnOddDownloadURLStaysSecret(t *testing.T) {
	t.Parallel()
	for _, odd := range []string{"/bob's.pdf?sig=hunter2", "/a?name*=UTF-8''a&sig=hunter2", `/a?name="a"&sig=hunter2`, "/100% done?a b&sig=hunter2"} {
		wiretest.Bubble(t, odd, func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Reply(302, "", "Location", "https://cdn.test"+odd))
			quoting := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
				if r.URL.Host == "cdn.test" {
					return nil, fmt.Errorf("cannot reach %s", r.URL)
				}
				return srv.HTTP.Transport.RoundTrip(r)
			})
			for _, first := range []string{"https://cdn.test" + odd, "https://f.test/1"} {
				finding := &ptaas.Finding{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: first}}}
				err := srv.Client(ptaas.WithHTTPClient(&http.Client{Transport: quoting})).Findings.DownloadAttachment(t.Context(), finding, "at_1", io.Discard)
				require.Error(t, err)
				assert.NotContains(t, renderings(err), "hunter2")
			}
		})
	}
}

func TestAShortWordIsNoSecret(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"test":          "the pentest is closed: test",
		"Test":          "the pentest is closed: [redacted]",
		"test1":         "the pentest is closed: [redacted]",
		"is closed":     "the pentest [redacted]: [redacted]",
		"correcthorses": "the pentest is closed: [redacted]",
	} {
		t.Run(body, func(t *testing.T) {
			client := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"the pentest is closed: `+body+`"}}`)).Client()
			require.ErrorContains(t, wiretest.ErrOf(client.Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: body})), want)
		})
	}
	t.Run("unless it was given as a Secret", func(t *testing.T) {
		client := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"hunter is weak"}}`)).Client()
		_, err := client.Webhooks.Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Secret: new(ptaas.Secret("hunter"))})
		require.ErrorContains(t, err, "[redacted] is weak")
	})
	wiretest.Bubble(t, "in a download's URL", func(t *testing.T) {
		unknownHost := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
			return nil, fmt.Errorf("no such host, for %s", r.URL.Query().Get("X-Amz-Signature"))
		})
		file := ptaas.Attachment{ID: "at_1", DownloadURL: "https://f.test/1?X-Amz-SignedHeaders=host&X-Amz-Signature=9f86d081"}
		client := wiretest.New(t).Client(ptaas.WithHTTPClient(&http.Client{Transport: unknownHost}))
		err := client.Findings.DownloadAttachment(t.Context(), &ptaas.Finding{Attachments: []ptaas.Attachment{file}}, "at_1", io.Discard)
		require.ErrorContains(t, err, "no such host, for [redacted]")
	})
}

func TestASecretAnywhereInABodyIsMasked(t *testing.T) {
	t.Parallel()
	secret := ptaas.Secret("hunter2")
	for name, value := range map[string]any{
		"a Secret":    secret,
		"a pointer":   &secret,
		"in a slice":  []*ptaas.Secret{nil, &secret},
		"in a map":    map[string]any{"password": secret},
		"in a struct": struct{ Password ptaas.Secret }{secret},
	} {
		t.Run(name, func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"hunter2 is weak"}}`))
			_, err := srv.Client().Assets.Create(t.Context(), wiretest.AssetParams, ptaas.WithBodyField("login", value))
			require.ErrorContains(t, err, "[redacted] is weak")
			err = srv.Client().Do(t.Context(), http.MethodPost, "/logins", value, nil)
			require.ErrorContains(t, err, "[redacted] is weak")
			for _, r := range srv.Requests() {
				assert.Contains(t, r.Body, `"hunter2"`)
			}
		})
	}
}

func TestNothingIsPrintedWithoutALogger(t *testing.T) {
	t.Parallel()
	wiretest.AssertQuiet(t, "^(TestAReadIsRetried|TestRedirectsAreErrors|TestTheRetryTableForWrites)$")
}

func TestSignedURLsAndTokensStayOutOfWhatHoldsThem(t *testing.T) {
	t.Parallel()
	const signed = "https://f.test/1?sig=hunter2"
	file := ptaas.Attachment{ID: "at_1", DownloadURL: signed}
	finding := &ptaas.Finding{ID: "vl_1", Attachments: []ptaas.Attachment{file}}
	oldFile := v1.Attachment{Token: "at_1", DownloadURL: signed}
	for _, v := range []any{
		file, &file, finding, *finding, ptaas.Asset{Attachments: finding.Attachments}, oldFile, &v1.Asset{Attachments: []v1.Attachment{oldFile}},
		&ptaas.Page[ptaas.Finding]{Items: []*ptaas.Finding{finding, nil}}, &ptaas.FindingBatch{Findings: []*ptaas.Finding{finding}},
		&ptaas.Page[ptaas.Org]{Items: []*ptaas.Org{{ID: "at_1", Token: "hunter2"}}}, ptaas.Page[v1.Token]{Items: []*v1.Token{{ID: "at_1", Secret: "hunter2"}}},
	} {
		assert.NotContains(t, renderings(v), "hunter2", "%T", v)
		assert.Contains(t, renderings(v), "at_1", "%T", v)
	}
	for _, v := range []any{ptaas.Asset{Logo: signed}, &v1.Asset{Logo: signed}} {
		assert.NotContains(t, renderingsWith(v, "%v", "%+v", "%#v", "%s", "%q"), "hunter2")
	}
	stored, err := json.Marshal(finding)
	require.NoError(t, err)
	assert.Contains(t, string(stored), signed)
}

func TestCommentsAndHTTPExchangesStayOutOfLogs(t *testing.T) {
	t.Parallel()
	exchange := ptaas.HTTPExchange{Request: "Cookie: hunter2", Response: "hunter2"}
	scanned := &ptaas.DASTFinding{HTTPExchanges: []ptaas.HTTPExchange{exchange}}
	for _, v := range []any{
		exchange, scanned, *scanned, scanned.AsFinding(), ptaas.Page[ptaas.DASTFinding]{Items: []*ptaas.DASTFinding{scanned}},
		&ptaas.Comment{Body: "hunter2", RenderedBody: "hunter2", AuthorEmail: "hunter2"}, ptaas.CommentParams{Body: "hunter2", AuthorEmail: "hunter2"},
	} {
		assert.NotContains(t, renderingsWith(v, "%v", "%+v", "%#v", "%s", "%q"), "hunter2", "%T", v)
	}
	details := []byte(`{"body":"hunter2"}`)
	assert.NotContains(t, renderingsWith(&ptaas.Event{Action: ptaas.EventFindingCommentCreated, Details: details, Raw: details}), "hunter2")
}
