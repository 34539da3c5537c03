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

// openJournal opens the journal for appending, and reports whether it contains no findings. If the journal cannot be
// parsed, openJournal returns an error and leaves the file unchanged.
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
	if cutShort > 0 { // Drop the partial line. Its checkpoint was never saved, so that finding will be read again.
		data = data[:len(data)-cutShort]
		if err := os.Truncate(path, int64(len(data))); err != nil {
			return nil, false, err
		}
	}
	journal, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, false, err
	}
	if findings > 0 && !bytes.HasSuffix(data, []byte("\n")) { // An editor may have removed the final newline.
		if _, err := journal.WriteString("\n"); err != nil {
			return nil, false, errors.Join(err, journal.Close())
		}
	}
	return journal, findings == 0, nil
}

// scanJournal counts the findings in a journal. If the program was killed while it wrote the last line, cutShort is the
// length of that partial line.
func scanJournal(data []byte) (findings, cutShort int, err error) {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		number++
		err := json.NewDecoder(bytes.NewReader(line)).Decode(new(struct{}))
		switch {
		case err == nil:
			findings++
		case errors.Is(err, io.EOF): // The line is blank.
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
			// Don't store the URL, because anyone could use it without a token. DownloadAttachment fetches a fresh URL.
			f.Attachments[i].DownloadURL = ""
		}
		if err := lines.Encode(f); err != nil {
			return err
		}
	}
	return journal.Sync()
}
