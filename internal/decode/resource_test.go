package decode_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestEnvelopes(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{"data":{"resource":{"id":"as_1"}}}`, `{"resource":{"id":"as_1"},"links":null}`, `{"id":"as_1"}`,
		`{"id":"req_9","errors":[],"data":{"resource":{"id":"as_1"}}}`, `{"id":null,"data":{"id":"as_1"}}`} {
		got, err := wiretest.New(t, wiretest.Reply(200, body)).Client().Assets.Get(t.Context(), "as_1")
		require.NoError(t, err)
		assert.Equal(t, &ptaas.Asset{ID: "as_1"}, got)
	}
	for _, body := range []string{``, `null`, `{}`, `[]`, `<html>`, `{"data":null}`, `{"data":[]}`, `{"resource":null}`, `{"error":{"message":"no"}}`,
		`{"id":"err_1","error":"no"}`, `{"id":null}`} {
		got, err := wiretest.New(t, wiretest.Reply(200, body)).Client().Assets.Get(t.Context(), "as_1")
		require.ErrorContains(t, err, "cannot read the 200 response", body)
		require.NotErrorAs(t, err, new(*ptaas.DecodeError))
		assert.Nil(t, got)
	}
}

func TestNoUnknownMemberIsLost(t *testing.T) {
	t.Parallel()
	const unknown = `"big":12345678901234567890123,"none":null,"extra":"its own","deep":{"pagination":{"next_page":"/x"},"n":[1e999]}`
	want := map[string]json.RawMessage{
		"big": []byte("12345678901234567890123"), "none": []byte("null"), "extra": []byte(`"its own"`), "deep": []byte(`{"pagination":{"next_page":"/x"},"n":[1e999]}`),
	}
	for _, impact := range []string{`5`, `"5"`, `{}`} { // The strict pass, the lenient one, and one with a fault.
		resource := `{"id":"vl_1","impact":` + impact + `,"cves":[{"cve_id":"CVE-1","threat_intel":{"epss":0.97}}],` + unknown + `}`
		f, _ := readFinding(t, resource)
		assert.Equal(t, want, f.Extra)
		assert.Equal(t, []ptaas.CVE{{ID: "CVE-1", ThreatIntel: []byte(`{"epss":0.97}`)}}, f.CVEs)
		var changed []*ptaas.Finding
		for batch, err := range wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource))).Client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, nil) {
			require.NotNil(t, batch, err)
			changed = append(changed, batch.Findings...)
		}
		require.Len(t, changed, 1)
		assert.Equal(t, want, changed[0].Extra)

		stored, err := json.Marshal(f)
		require.NoError(t, err)
		again := new(ptaas.Finding)
		require.NoError(t, json.Unmarshal(stored, again))
		assert.Equal(t, f, again)
	}

	client, ctx := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"x",`+unknown+`}}`)).Client(), t.Context()
	asset, _ := client.Assets.Create(ctx, wiretest.AssetParams)
	pentest, _ := client.Pentests.Get(ctx, "x")
	ticket, _ := client.Tickets.Create(ctx, wiretest.TicketParams)
	engagement, _ := client.Engagements.Get(ctx, "x")
	finding, _ := client.EngagementFindings.Get(ctx, "x")
	for _, got := range []map[string]json.RawMessage{asset.Extra, pentest.Extra, ticket.Extra, engagement.Extra, finding.Extra} {
		assert.Equal(t, want, got)
	}

	var logged bytes.Buffer
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("", "a", asset, "p", pentest, "t", ticket, "e", engagement, "ef", finding, "f", ptaas.Chain{{Extra: want}})
	assert.NotContains(t, logged.String(), "its own")
}

// selfDecoding is a user's struct with a decoder of its own.
type selfDecoding struct{ ptaas.Finding }

func (s *selfDecoding) UnmarshalJSON(data []byte) error {
	s.Title = string(data)
	return nil
}

func TestStructsThatEmbedOurs(t *testing.T) {
	t.Parallel()
	const resource = `{"id":"vl_1","kev_listed":true,"extra":7}`
	client := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource))).Client()
	type wide struct {
		*ptaas.Finding
		KEVListed bool `json:"kev_listed"`
	}
	type withItsOwnExtra struct {
		ptaas.Finding
		More int `json:"extra"`
	}

	wides, err := ptaas.NewPager[wide](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &wide{&ptaas.Finding{ID: "vl_1", Extra: map[string]json.RawMessage{"extra": []byte("7")}}, true}, wides[0])
	stored, err := json.Marshal(wides[0])
	require.NoError(t, err)
	assert.Contains(t, string(stored), `"kev_listed":true`)

	owns, err := ptaas.NewPager[withItsOwnExtra](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &withItsOwnExtra{ptaas.Finding{ID: "vl_1"}, 7}, owns[0])

	selves, err := ptaas.NewPager[selfDecoding](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, resource, selves[0].Title)
}
