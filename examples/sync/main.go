// Command sync appends the findings that changed since its last run to findings.jsonl. The last line for an id is the
// latest version of that finding. Run it on a schedule, but never run two copies at once.
//
// It is safe to kill at any moment, because it writes findings to disk before it saves their checkpoint. If
// findings.jsonl is deleted or emptied, it starts again from the beginning.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/atomicfile"
	"github.com/ptaas/ptaas/examples/internal/program"
)

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	env.Purpose = "sync appends the findings that changed since its last run to findings.jsonl."
	dir := env.Flags.String("dir", "", "the `folder` for its files (default ptaas-sync, or ptaas-sync-demo on the fake)")
	client, err := env.Connect()
	if err != nil {
		return err
	}
	if env.Fake != nil {
		*dir = cmp.Or(*dir, "ptaas-sync-demo") // Keep made-up findings separate from real findings.
	}
	*dir = cmp.Or(*dir, "ptaas-sync")
	if err := os.MkdirAll(*dir, 0o700); err != nil {
		return err
	}
	checkpointPath := filepath.Join(*dir, "checkpoint")
	checkpoint, err := loadCheckpoint(checkpointPath)
	if err != nil {
		return err
	}
	journal, isEmpty, err := openJournal(filepath.Join(*dir, "findings.jsonl"))
	if err != nil {
		return err
	}
	defer journal.Close()
	if isEmpty { // The findings before the checkpoint have been lost, so read them again.
		checkpoint = ptaas.Checkpoint{}
		if err := os.Remove(checkpointPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	count := 0
	for batch, err := range client.Findings.Changes(ctx, checkpoint, nil) {
		if env.Tolerate(err) != nil {
			return err
		}
		if err := store(journal, batch.Findings); err != nil {
			return err
		}
		if err := saveCheckpoint(checkpointPath, batch.Checkpoint); err != nil {
			return err
		}
		count += len(batch.Findings)
	}
	fmt.Fprintf(env.Stdout, "%d changed findings stored in %s\n", count, journal.Name())
	return nil
}

func loadCheckpoint(path string) (checkpoint ptaas.Checkpoint, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint, nil // The first run.
	}
	if err == nil {
		err = checkpoint.UnmarshalText(text)
	}
	if err != nil {
		return checkpoint, fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint, nil
}

func saveCheckpoint(path string, checkpoint ptaas.Checkpoint) error {
	return atomicfile.Write(path, []byte(checkpoint.String()+"\n"))
}
