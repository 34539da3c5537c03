package ptaastest_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestTenantsShareNoTokenOrID(t *testing.T) {
	t.Parallel()
	identifiers := func(opts ...ptaastest.Option) []string {
		srv := ptaastest.NewServer(t, opts...)
		a := api{srv, t, []string{"Authorization", "Bearer " + srv.APIToken(), "X-Org-Token", srv.OrgToken(), "Accept", typeV2}}
		f := srv.AddFinding(ptaas.Finding{})
		srv.AddAttachment(f.ID, "a.txt", nil)
		srv.AddComment(f.ID, ptaas.Comment{Body: "a"})
		text := a.want(200, "GET /orgs").body + a.want(200, "GET /findings").body
		for _, path := range []string{"/orgs", "/findings", "/events", "/tokens"} {
			text += a.v1().want(200, "GET "+path).body
		}
		return append(regexp.MustCompile(`"(\w*id|token)":"[^"]+"`).FindAllString(text, -1), srv.APIToken())
	}
	plain, acme := identifiers(), identifiers(ptaastest.WithTenant("acme"))
	assert.Equal(t, acme, identifiers(ptaastest.WithTenant("acme")))
	require.Greater(t, len(acme), 12)
	for _, id := range identifiers(ptaastest.WithTenant("globex")) {
		assert.NotContains(t, acme, id)
		assert.NotContains(t, plain, id)
	}
	assert.Equal(t, "fake-xrOzByPbiQGwIF7fjGL3K5", plain[len(plain)-1], "users' golden files hold the ids of a fake with no tenant")
}

func TestRevokeToken(t *testing.T) {
	a := start(t)
	second := a.AddToken("Second")
	a.RevokeToken(a.APIToken())
	a.RevokeToken(a.APIToken())
	a.want(401, "GET /findings")
	require.ErrorIs(t, wiretest.ErrOf(a.Client().Orgs.List(nil).Collect(t.Context())), ptaas.ErrUnauthorized)

	tokens := a.v1().with("Authorization", "Bearer "+string(second.Secret)).want(200, "GET /tokens")
	assert.Equal(t, second.ID, tokens.at("/data/0/resource/id"))
	require.NoError(t, wiretest.ErrOf(a.Inspect().Findings.List(nil).Collect(t.Context())))
}

func TestRemoveOrg(t *testing.T) {
	a := start(t)
	other := a.AddOrg("Other")
	a.RemoveOrg(a.OrgID())
	a.RemoveOrg(a.OrgID())
	assert.Equal(t, other.OrgID(), a.want(200, "GET /orgs").at("/data/0/resource/id"))
	a.want(403, "GET /findings")
	a.v1().want(403, "GET /findings")
	a.with("X-Org-Token", other.OrgToken()).want(200, "GET /findings")
	require.NoError(t, wiretest.ErrOf(a.Inspect().Findings.List(nil).Collect(t.Context())))
	require.NoError(t, wiretest.ErrOf(a.Inspect().Assets.Create(t.Context(), ptaas.AssetParams{Title: "Shop", AssetType: "web"})))
	require.ErrorIs(t, wiretest.ErrOf(a.Inspect().Orgs.Find(t.Context(), a.OrgID())), ptaas.ErrNotFound)
}

func TestLosingWhatNeverExistedIsMisuse(t *testing.T) {
	t.Parallel()
	srv := ptaastest.New()
	defer srv.Close()
	assert.PanicsWithError(t, `ptaastest: RemoveOrg: there is no organization "or_x"`, func() { srv.RemoveOrg("or_x") })
	assert.PanicsWithError(t, `ptaastest: RevokeToken: no API token has that secret`, func() { srv.RevokeToken("x") })
	assert.PanicsWithError(t, `ptaastest: Brief: there is no pentest "pt_x"`, func() { srv.Brief("pt_x") })
}
