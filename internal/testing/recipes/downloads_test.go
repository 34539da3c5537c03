package recipes

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
)

// saveFinding writes a finding's proof of concept to a Markdown file, and its attachments beside it.
func saveFinding(ctx context.Context, client *ptaas.Client, id string, dir *os.Root) error {
	finding, err := client.Findings.Get(ctx, id, &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatToken})
	if err != nil {
		return err
	}
	for _, attachment := range finding.Attachments {
		var content bytes.Buffer
		if err := client.Findings.DownloadAttachment(ctx, finding, attachment.ID, &content); err != nil {
			return err
		}
		if err := dir.WriteFile(localName(attachment), content.Bytes(), 0o600); err != nil {
			return err
		}
	}
	text := finding.ReplaceImageTokens(finding.ProofOfConcept, func(image ptaas.Attachment) string {
		return "![](" + url.PathEscape(localName(image)) + ")"
	})
	return dir.WriteFile(finding.ID+".md", []byte(text), 0o600)
}

// localName uses the id, because the uploader chose FileName, and two files can have the same name.
func localName(attachment ptaas.Attachment) string {
	return attachment.ID + filepath.Ext(attachment.FileName)
}

func TestSaveFinding(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "vl_1"})
		image := srv.AddAttachment("vl_1", "../proof.png", []byte("the image"))
		srv.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.ProofOfConcept = "See <ServiceImageAttachment " + image.ID + ">" })
		dir, err := os.OpenRoot(t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { _ = dir.Close() })
		job = func() error { return saveFinding(t.Context(), srv.Client(), "vl_1", dir) }
		return job, func() {
			for name, want := range map[string]string{"vl_1.md": "See ![](" + image.ID + ".png)", image.ID + ".png": "the image"} {
				got, err := dir.ReadFile(name)
				require.NoError(t, err)
				assert.Equal(t, want, string(got))
			}
		}
	})
}
