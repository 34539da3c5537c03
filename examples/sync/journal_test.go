package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

func TestTheJournalHoldsNoSignedURL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "findings.jsonl")
	journal, _, err := openJournal(path)
	require.NoError(t, err)
	defer journal.Close()
	attachments := []ptaas.Attachment{{ID: "at_1", DownloadURL: "https://files.test/1?signature=x"}}
	require.NoError(t, store(journal, []*ptaas.Finding{{ID: "vl_1", Attachments: attachments}}))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(text), "at_1")
	assert.NotContains(t, string(text), "signature")
}
