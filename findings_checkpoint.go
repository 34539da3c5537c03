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

// Checkpoint records how far [FindingsService.Changes] has read. The zero Checkpoint starts from the beginning. Its
// text form is one short line that contains no secrets, and every later release of this module can read it.
type Checkpoint struct {
	at      time.Time // every change before this has been delivered
	filters string    // filters and org are fingerprints of the settings that it was created with
	org     string
}

// The text is cp<version>_<time>_<filters>_<org>_<CRC-32 of all that>.
const (
	checkpointVersion = "1"
	checkpointLayout  = "2006-01-02T15:04:05.000Z"
)

var checkpointPrefix = regexp.MustCompile(`^cp([1-9][0-9]{0,3})_`)

// Time returns the time before which every change has been delivered. It is zero for the zero Checkpoint. While nothing
// changes, it stays just after the latest change. So an old Time means that you are falling behind only if your runs
// are failing or are still yielding findings.
func (c Checkpoint) Time() time.Time { return c.at }

// String returns the checkpoint's text.
func (c Checkpoint) String() string {
	text := strings.Join([]string{"cp" + checkpointVersion, c.at.Format(checkpointLayout), c.filters, c.org}, "_")
	return fmt.Sprintf("%s_%08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// MarshalText returns the checkpoint's text.
func (c Checkpoint) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText parses a checkpoint, ignoring surrounding whitespace. If the text is damaged, empty or in a newer
// format, it returns an error and leaves c unchanged.
func (c *Checkpoint) UnmarshalText(data []byte) error {
	text := string(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))))
	prefix := checkpointPrefix.FindStringSubmatch(text)
	if prefix != nil && prefix[1] != checkpointVersion {
		return fmt.Errorf("ptaas: the checkpoint is in a newer format, version %s: upgrade this module", prefix[1])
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

// checkScope returns an error if c was created with different filters or a different organization token than scope.
func (c Checkpoint) checkScope(scope Checkpoint) error {
	switch {
	case c.at.IsZero():
		return nil
	case c.filters != scope.filters:
		const format = "%w: it was created with different filters: keep a separate checkpoint for each PentestID and AssetID"
		return fmt.Errorf(format, ErrCheckpointMismatch)
	case c.org != scope.org:
		const format = "%w: it was created with a different organization token: keep a separate checkpoint for each organization"
		return fmt.Errorf(format, ErrCheckpointMismatch)
	}
	return nil
}

// fingerprint returns a hash that is long enough to tell two settings apart, but too short to reveal them.
func fingerprint(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x", parts))
	return fmt.Sprintf("%x", sum[:4])
}
