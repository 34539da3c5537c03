package recipes

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
)

// copyChanges calls save with each batch. Save must store batch.Findings, and then batch.Checkpoint.
func copyChanges(ctx context.Context, client *ptaas.Client, from ptaas.Checkpoint, save func(*ptaas.FindingBatch) error) error {
	for batch, err := range client.Findings.Changes(ctx, from, nil) {
		if batch == nil {
			return err
		}
		if err != nil {
			log.Print(err) // This is a DecodeError. Only the fields that it names are missing from the batch.
		}
		if err := save(batch); err != nil {
			return err
		}
	}
	return nil
}

func TestCopyChanges(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		for range 1001 {
			srv.AddFinding(ptaas.Finding{})
		}
		srv.Advance(time.Hour)
		var checkpoint ptaas.Checkpoint
		stored := map[string]bool{}
		save := func(batch *ptaas.FindingBatch) error {
			for _, f := range batch.Findings {
				stored[f.ID] = true
			}
			checkpoint = batch.Checkpoint
			return nil
		}
		job = func() error { return copyChanges(t.Context(), srv.Client(), checkpoint, save) }
		return job, func() { assert.Len(t, stored, 1001) }
	})
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{})
	diskIsFull := func(*ptaas.FindingBatch) error { return io.ErrShortWrite }
	require.ErrorIs(t, copyChanges(t.Context(), srv.Client(), ptaas.Checkpoint{}, diskIsFull), io.ErrShortWrite)
}

// loadCheckpoint returns the zero checkpoint if there is no file yet.
func loadCheckpoint(path string) (ptaas.Checkpoint, error) {
	var checkpoint ptaas.Checkpoint
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return checkpoint, nil
	}
	if err != nil {
		return checkpoint, err
	}
	err = checkpoint.UnmarshalText(text)
	return checkpoint, err
}

func TestLoadCheckpoint(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "checkpoint")
	checkpoint, err := loadCheckpoint(path)
	require.NoError(t, err)
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{})
	srv.Advance(2 * time.Minute)
	save := func(batch *ptaas.FindingBatch) error {
		return os.WriteFile(path, []byte(batch.Checkpoint.String()), 0o600)
	}
	require.NoError(t, copyChanges(t.Context(), srv.Client(), checkpoint, save))

	checkpoint, err = loadCheckpoint(path)
	require.NoError(t, err)
	require.NoError(t, copyChanges(t.Context(), srv.Client(), checkpoint, func(batch *ptaas.FindingBatch) error {
		assert.Empty(t, batch.Findings)
		return nil
	}))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err = loadCheckpoint(path)
	require.Error(t, err)
}
