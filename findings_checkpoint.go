package ptaas

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"time"
)

// Checkpoint marks how far [FindingsService.Changes] has come. The zero Checkpoint is
// the start. Its text is one short line that holds no secret, and every later release
// can read it.
type Checkpoint struct {
	at      time.Time // every change before this has been delivered
	filters string    // fingerprints of what it was made under
	org     string
}

// The text is cp<version>_<time>_<filters>_<org>_<CRC-32 of all that>.
const (
	checkpointVersion = "1"
	checkpointLayout  = "2006-01-02T15:04:05.000Z"
)

var checkpointPrefix = regexp.MustCompile(`^cp([1-9][0-9]{0,3})_`)

// Time returns how far the sync has come: every change before it has been delivered. It is
// zero at the start. It stays just past the latest change while nothing changes, so an old
// Time means lag only if runs are failing or still yield findings.
func (c Checkpoint) Time() time.Time { return c.at }

// String returns the checkpoint's text.
func (c Checkpoint) String() string {
	text := strings.Join([]string{"cp" + checkpointVersion, c.at.Format(checkpointLayout), c.filters, c.org}, "_")
	return fmt.Sprintf("%s_%08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// MarshalText returns the checkpoint's text.
func (c Checkpoint) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a checkpoint, with or without space around it. Text that is
// damaged, empty or of a later format is an error, and leaves c alone.
func (c *Checkpoint) UnmarshalText(data []byte) error {
	text := string(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))))
	prefix := checkpointPrefix.FindStringSubmatch(text)
	if prefix != nil && prefix[1] != checkpointVersion {
		return fmt.Errorf("ptaas: the checkpoint is of a later format, version %s: upgrade this module", prefix[1])
	}
	parts := strings.Split(text, "_")
	if len(parts) != 5 {
		return errDamagedCheckpoint
	}
	at, err := time.Parse(checkpointLayout, parts[1])
	parsed := Checkpoint{at: at, filters: parts[2], org: parts[3]}
	if err != nil || parsed.String() != text { // The text ends with a checksum.
		return errDamagedCheckpoint
	}
	*c = parsed
	return nil
}

var errDamagedCheckpoint = errors.New(
	"ptaas: the checkpoint is damaged or empty: restore it, or start again from the zero Checkpoint",
)

// checkScope returns an error if c was made under other settings than those of scope.
func (c Checkpoint) checkScope(scope Checkpoint) error {
	switch {
	case c.at.IsZero():
		return nil
	case c.filters != scope.filters:
		return fmt.Errorf("%w: it was made under other filters: keep one for each PentestID and AssetID", ErrCheckpointMismatch)
	case c.org != scope.org:
		return fmt.Errorf("%w: it was made under another organization token: keep one for each", ErrCheckpointMismatch)
	}
	return nil
}

// fingerprint is enough to tell two settings apart, and too little to reveal one.
func fingerprint(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x", parts))
	return fmt.Sprintf("%x", sum[:4])
}
