package recipes

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
)

func addTag(ctx context.Context, client *ptaas.Client, assetID, tag string) error {
	asset, err := client.Assets.Get(ctx, assetID)
	if err != nil {
		return err
	}
	params := asset.Params()
	if slices.Contains(params.Tags, tag) {
		return nil
	}
	params.Tags = append(params.Tags, tag)
	_, err = client.Assets.Update(ctx, assetID, params)
	return err
}

func attachFile(ctx context.Context, client *ptaas.Client, assetID, path string) (attachmentID string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return client.Assets.UploadAttachment(ctx, assetID, filepath.Base(path), file)
}

// replaceFile uploads the new version first, so that a failure never leaves the asset without the file.
// If only the delete fails, it returns both the new id and the error.
func replaceFile(ctx context.Context, client *ptaas.Client, assetID, oldID, path string) (newID string, err error) {
	newID, err = attachFile(ctx, client, assetID, path)
	if err != nil {
		return "", err
	}
	return newID, client.Assets.DeleteAttachment(ctx, assetID, oldID)
}

func TestAddTag(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		id := srv.AddAsset(ptaas.Asset{Description: "Sells", Tags: []ptaas.Tag{{Name: "eu"}}}).ID
		job = func() error { return addTag(t.Context(), srv.Client(), id, "pci") }
		return job, func() {
			asset, err := srv.Inspect().Assets.Get(t.Context(), id)
			require.NoError(t, err)
			assert.Equal(t, []string{"eu", "pci"}, asset.Params().Tags)
			assert.Equal(t, "Sells", asset.Description)
		}
	})
}

func TestReplaceFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "scope.txt")
	require.NoError(t, os.WriteFile(path, []byte("new"), 0o600))
	for failing, want := range map[string]string{"GET /findings": "new", "POST /assets/": "old", "DELETE /assets/": "oldnew"} {
		srv := ptaastest.NewServer(t)
		id := srv.AddAsset(ptaas.Asset{}).ID
		old := srv.AddAttachment(id, "scope.txt", []byte("old"))
		srv.Inject(ptaastest.Fault{Route: failing, Status: 403})

		newID, err := replaceFile(t.Context(), srv.Client(), id, old.ID, path)

		assert.Equal(t, want == "new", err == nil, failing)
		assert.Equal(t, want == "old", newID == "", failing)
		asset, err := srv.Inspect().Assets.Get(t.Context(), id)
		require.NoError(t, err)
		var contents bytes.Buffer
		for _, attachment := range asset.Attachments {
			require.NoError(t, srv.Inspect().Assets.DownloadAttachment(t.Context(), asset, attachment.ID, &contents))
		}
		assert.Equal(t, want, contents.String())
	}
}

// ensureAsset returns the asset with this title, and creates it if there is none.
func ensureAsset(ctx context.Context, client *ptaas.Client, title string) (*ptaas.Asset, error) {
	for asset, err := range client.Assets.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		if asset.Title == title {
			return asset, nil
		}
	}
	return client.Assets.Create(ctx, ptaas.AssetParams{Title: title, AssetType: ptaas.AssetTypeWeb})
}

func TestEnsureAsset(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddAsset(ptaas.Asset{Title: "Other"})
		var got *ptaas.Asset
		job = func() (err error) {
			got, err = ensureAsset(t.Context(), srv.Client(), "Shop")
			return err
		}
		return job, func() {
			assets, err := srv.Inspect().Assets.List(nil).Collect(t.Context())
			require.NoError(t, err)
			require.Len(t, assets, 2)
			assert.Equal(t, assets[1].ID, got.ID)
		}
	})
	client := ptaastest.NewServer(t).Client()
	_, err := ensureAsset(t.Context(), client, "")
	require.ErrorContains(t, err, "Title is required")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = ensureAsset(cancelled, client, "Shop")
	require.ErrorIs(t, err, context.Canceled)
}
