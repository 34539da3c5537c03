package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func TestOnTheEmbeddedFake(t *testing.T) {
	stdout, _, err := programtest.Run(t, run)
	require.NoError(t, err)
	assert.Regexp(t, `^created asset "as_\w+"\ncreated attachment "at_\w+"\ncreated pentest "pt_\w+"\n$`, stdout)
}

func TestTwoRunsAndLostAnswersMakeOneOfEach(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	_, _, err := programtest.Run(t, run)
	require.ErrorContains(t, err, "pass -write")
	assert.Empty(t, srv.Requests())

	srv.Inject(ptaastest.Fault{Route: "POST /assets", Times: 1, Status: 504})
	_, _, err = programtest.Run(t, run, "-write")
	require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
	require.ErrorContains(t, err, "the asset does not exist yet")

	srv.Inject(ptaastest.Fault{Route: "POST /assets", Times: 1, CutBody: true, Header: map[string][]string{"Location": {""}}})
	first, _, err := programtest.Run(t, run, "-write")
	require.NoError(t, err)
	second, _, err := programtest.Run(t, run, "-write")
	require.NoError(t, err)

	assert.Equal(t, strings.ReplaceAll(first, "created", "found"), second)
	assets, err := srv.Inspect().Assets.List(nil).Collect(t.Context())
	require.NoError(t, err)
	require.Len(t, assets, 1)
	assert.Len(t, assets[0].Attachments, 1)
}

func TestItChangesOnlyWhatItIsAskedTo(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	asset := srv.AddAsset(ptaas.Asset{Title: "Partner portal", Description: "For partners", Tags: []ptaas.Tag{{Name: "pci"}}})
	draft := srv.AddPentest(ptaas.Pentest{AssetID: asset.ID, Title: "First pentest of Partner portal", Targets: []string{"a.test"}})
	targetsAfter := func(args ...string) []string {
		_, _, err := programtest.Run(t, run, append(args, "-write", "-tag", "eu")...)
		require.NoError(t, err)
		return srv.Brief(draft.ID).Targets
	}

	assert.Equal(t, []string{"a.test"}, targetsAfter())
	assert.Empty(t, targetsAfter("-reset-brief"))
	asset, err := srv.Inspect().Assets.Get(t.Context(), asset.ID)
	require.NoError(t, err)
	assert.Equal(t, "For partners", asset.Description)
	assert.Equal(t, []ptaas.Tag{{Name: "pci"}, {Name: "eu"}}, asset.Tags)
}
