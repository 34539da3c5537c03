package recipes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func newClient(region ptaas.Region, apiToken string, opts ...ptaas.Option) (*ptaas.Client, error) {
	return ptaas.NewClient(append([]ptaas.Option{
		ptaas.WithEndpoints(ptaas.Endpoints{US: "https://api.us.cobalt.io", EU: "https://api.eu.cobalt.io"}),
		ptaas.WithVendor("cobalt"),
		ptaas.WithRegion(region), // ptaas.RegionUS or ptaas.RegionEU
		ptaas.WithToken(apiToken),
	}, opts...)...)
}

func clientForOrg(ctx context.Context, client *ptaas.Client, idOrName string) (*ptaas.Client, error) {
	org, err := client.Orgs.Find(ctx, idOrName)
	if err != nil {
		return nil, err
	}
	return client.ForOrg(org), nil
}

func TestConnectingInEachRegion(t *testing.T) {
	t.Parallel()
	for region, host := range map[ptaas.Region]string{ptaas.RegionUS: "api.us.cobalt.io", ptaas.RegionEU: "api.eu.cobalt.io"} {
		srv := wiretest.New(t, wiretest.ListOf(`{"id":"or_1","name":"Acme","token":"of-acme"}`), wiretest.Page(""))
		client, err := newClient(region, "secret", ptaas.WithHTTPClient(srv.HTTP)) // That reaches only the server in memory.
		require.NoError(t, err)
		client, err = clientForOrg(t.Context(), client, "acme")
		require.NoError(t, err)
		require.NoError(t, wiretest.ErrOf(client.Findings.List(nil).Collect(t.Context())))

		sent := srv.Requests()[1]
		assert.Equal(t, host, sent.Host)
		assert.Equal(t, "application/vnd.cobalt.v2+json", sent.Header.Get("Accept"))
		assert.Equal(t, "of-acme", sent.Header.Get("X-Org-Token"))
	}
}

// forEachOrg runs the job for every organization, even if it fails for some of them.
func forEachOrg(ctx context.Context, client *ptaas.Client, job func(*ptaas.Org, *ptaas.Client) error) error {
	orgs, err := client.Orgs.List(nil).Collect(ctx)
	errs := []error{err}
	for _, org := range orgs {
		if err := job(org, client.ForOrg(org)); err != nil {
			errs = append(errs, fmt.Errorf("%q: %w", org.Name, err))
		}
	}
	return errors.Join(errs...)
}

func newProxiedClient(proxy *url.URL, roots *x509.CertPool) (*ptaas.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = http.ProxyURL(proxy)
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return ptaas.NewClient(ptaas.FromEnv(), ptaas.WithHTTPClient(&http.Client{Transport: transport}))
}

func TestForEachOrg(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "vl_1"})
		srv.AddOrg("Other").AddFinding(ptaas.Finding{ID: "vl_2"})
		seen := map[string]bool{}
		importFindings := func(_ *ptaas.Org, client *ptaas.Client) error {
			findings, err := client.Findings.List(nil).Collect(t.Context())
			for _, f := range findings {
				seen[f.ID] = true
			}
			return err
		}
		job = func() error { return forEachOrg(t.Context(), srv.Client(), importFindings) }
		return job, func() { assert.Len(t, seen, 2) }
	})
	srv := ptaastest.NewServer(t)
	srv.AddOrg("Other")
	err := forEachOrg(t.Context(), srv.Client(), func(*ptaas.Org, *ptaas.Client) error { return io.EOF })
	require.ErrorContains(t, err, `"Other": EOF`)
}

func TestTheProxyGetsTheRequest(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	proxy := httptest.NewServer(wiretest.Reply(http.StatusTeapot, ""))
	defer proxy.Close()
	address, err := url.Parse(proxy.URL)
	require.NoError(t, err)
	client, err := newProxiedClient(address, x509.NewCertPool())
	require.NoError(t, err)

	_, err = client.Orgs.List(nil).Page(t.Context())
	require.ErrorContains(t, err, "418")
}
