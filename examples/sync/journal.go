package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/ptaas/ptaas"
)

// openJournal opens the journal for appending, and reports whether it has no findings. It refuses one that it
// cannot read, and leaves that as it is.
func openJournal(path string) (journal *os.File, isEmpty bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	findings, cutShort, err := scanJournal(data)
	if err != nil {
		const advice = "save it as UTF-8 with one finding on each line, or delete it to start again"
		return nil, false, fmt.Errorf("%s: %w: %s", path, err, advice)
	}
	if cutShort > 0 { // Its checkpoint was never saved, so that finding is read again.
		data = data[:len(data)-cutShort]
		if err := os.Truncate(path, int64(len(data))); err != nil {
			return nil, false, err
		}
	}
	journal, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, false, err
	}
	if findings > 0 && !bytes.HasSuffix(data, []byte("\n")) { // An editor may leave it so.
		if _, err := journal.WriteString("\n"); err != nil {
			return nil, false, errors.Join(err, journal.Close())
		}
	}
	return journal, findings == 0, nil
}

// scanJournal counts the findings in a journal, and returns the length of a last line that a kill cut short.
func scanJournal(data []byte) (findings, cutShort int, err error) {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		number++
		err := json.NewDecoder(bytes.NewReader(line)).Decode(new(struct{}))
		switch {
		case err == nil:
			findings++
		case errors.Is(err, io.EOF): // It is blank.
		case errors.Is(err, io.ErrUnexpectedEOF) && !bytes.HasSuffix(line, []byte("\n")):
			cutShort = len(line)
		default:
			return 0, 0, fmt.Errorf("line %d is not a JSON object", number)
		}
	}
	return findings, cutShort, nil
}

func store(journal *os.File, findings []*ptaas.Finding) error {
	lines := json.NewEncoder(journal)
	for _, f := range findings {
		for i := range f.Attachments {
			f.Attachments[i].DownloadURL = "" // It needs no token, and DownloadAttachment gets a fresh one.
		}
		if err := lines.Encode(f); err != nil {
			return err
		}
	}
	return journal.Sync()
}
