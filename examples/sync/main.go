// Command sync appends the findings that changed since its last run to findings.jsonl,
// where the last line for an id is its latest version. Run it on a schedule, one at a
// time. It can be killed at any moment: findings reach the disk before their checkpoint does.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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
	dir := env.Flags.String("dir", "", "the `folder` for findings.jsonl and the checkpoint (default ptaas-sync, or ptaas-sync-demo on the fake)")
	client, err := env.Connect()
	if err != nil {
		return err
	}
	if env.Fake != nil {
		*dir = cmp.Or(*dir, "ptaas-sync-demo") // Made-up findings stay apart from real ones.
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
	journal, err := openJournal(filepath.Join(*dir, "findings.jsonl"))
	if err != nil {
		return err
	}
	defer journal.Close()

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
	file, err := atomicfile.Begin(path)
	if err != nil {
		return err
	}
	return file.Commit([]byte(checkpoint.String() + "\n"))
}

func openJournal(path string) (*os.File, error) {
	if err := mendLastLine(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// mendLastLine handles a journal that does not end with a newline. A line that is whole, as an editor
// may leave it, gets one. A line that a kill cut short is dropped: its checkpoint was never saved, so
// that finding is read again.
func mendLastLine(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	start := bytes.LastIndexByte(data, '\n') + 1
	if !json.Valid(bytes.TrimPrefix(data[start:], []byte("\ufeff"))) {
		return os.Truncate(path, int64(start))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}

func store(journal *os.File, findings []*ptaas.Finding) error {
	lines := json.NewEncoder(journal)
	for _, f := range findings {
		if err := lines.Encode(f); err != nil {
			return err
		}
	}
	return journal.Sync()
}
