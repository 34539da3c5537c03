package ptaas

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/settings"
)

// FindingChangesOptions are the options of [FindingsService.Changes].
type FindingChangesOptions struct {
	// PageSize is the number of findings to ask for at a time. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// PentestID and AssetID are the only filters, because a finding never leaves them.
	// Under any other, a change could take a finding out of sight.
	PentestID   string      `url:"pentest,omitempty"`
	AssetID     string      `url:"asset,omitempty"`
	ImageFormat ImageFormat `url:"image_attachments_render_format,omitempty"`
	// Overlap is how long after its updated_at a change may take to become visible.
	// Changes that recent are delivered again by the next run. The default is one minute.
	Overlap time.Duration `url:"-"`
}

// FindingBatch is a step of [FindingsService.Changes].
type FindingBatch struct {
	// Findings can be empty when only the checkpoint has moved.
	Findings []*Finding
	// Checkpoint is where to resume. Save it after the findings are stored.
	Checkpoint Checkpoint
}

// Changes yields the findings that were created or changed since checkpoint, and ends
// when it has caught up. If nothing has changed, it yields nothing. The options may be nil.
//
// The latest version of every finding is delivered at least once, so store findings by
// ID. That holds when findings change during the run, when thousands share one
// updated_at, when cursors are offsets, and after a crash at any batch. Deletions
// cannot be seen here; [EventFindingDeleted] reports them.
//
// A [*DecodeError] comes beside its batch, whose checkpoint moves past the finding, and
// the loop may go on. Any other error comes with nil and ends the loop. It is an error
// if the checkpoint was made under other filters or another organization token, or if
// the service does not sort and filter as asked.
//
// Route: GET /findings.
func (s *FindingsService) Changes(ctx context.Context, checkpoint Checkpoint, options *FindingChangesOptions, opts ...CallOption) iter.Seq2[*FindingBatch, error] {
	o := *cmp.Or(options, new(FindingChangesOptions))
	pager := list[Finding](s.client, "/findings", settings.OrgRequired, o, opts)
	scope := Checkpoint{filters: fingerprint(o.PentestID, o.AssetID), org: fingerprint(s.client.cfg.OrgToken())}

	var refusal error
	switch {
	case o.Overlap < 0:
		refusal = errors.New("the Overlap is negative")
	case len(settings.NewCall(opts).Query) > 0:
		refusal = errors.New("WithQuery cannot be used with Changes, whose promise rests on the query")
	case checkpoint.at.IsZero():
	case checkpoint.filters != scope.filters:
		refusal = errors.New("the checkpoint was made under other filters: keep one for each PentestID and AssetID")
	case checkpoint.org != scope.org:
		refusal = errors.New("the checkpoint was made under another organization token: keep one for each")
	}
	scope.at = checkpoint.at

	return func(yield func(*FindingBatch, error) bool) {
		run := &syncRun{list: pager.walk(nil), yield: yield, overlap: cmp.Or(o.Overlap, time.Minute), checkpoint: scope}
		run.list.err = cmp.Or(run.list.err, refusal)
		if err := run.catchUp(ctx); err != nil && !errors.Is(err, errLoopLeft) {
			yield(nil, err)
		}
	}
}

var errLoopLeft = errors.New("the caller left the loop")

type row = decode.Item[Finding]

// syncRun is one loop over Changes. This file has its batches and checkpoints, and
// scan.go and sweep.go have its requests.
type syncRun struct {
	list       *walk
	yield      func(*FindingBatch, error) bool
	overlap    time.Duration
	checkpoint Checkpoint

	// horizon parts the past, whose changes were all visible when the run began, from
	// the time in which one may yet appear. The checkpoint never passes it.
	horizon time.Time
	newest  time.Time // the latest updated_at delivered
	faulty  []row     // rows with a DecodeError that wait for the checkpoint to move
	sorted  map[FindingSort]bool
}

func (s *syncRun) catchUp(ctx context.Context) error {
	s.sorted = map[FindingSort]bool{}
	rest, err := s.scan(ctx, []window{{by: FindingSortUpdatedAt, from: s.checkpoint.at}})
	if err != nil {
		return err
	}
	s.note(rest)
	// Stopping just past the newest finding keeps a wrong Date from doing harm. A whole
	// second suits a service that shows no fractions.
	var through time.Time
	if !s.newest.IsZero() {
		through = s.newest.Truncate(time.Second).Add(time.Second)
	}
	return s.emit(rest, s.advance(through))
}

// setHorizon reads the service's clock from the run's first answer. The query ran
// before the answer was dated, by at most the time that the request took.
func (s *syncRun) setHorizon(header http.Header, took time.Duration) error {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return s.list.wrap(errors.New("the answer has no Date header, so no checkpoint would be safe"))
	}
	s.horizon = date.Add(-took).Add(-s.overlap).Truncate(time.Second).UTC()
	return nil
}

// deliver yields rows. With them, every change before through has been delivered.
func (s *syncRun) deliver(rows []row, through time.Time) error {
	s.note(rows)
	if s.advance(through) {
		return s.emit(rows, true)
	}
	// A caller who stops at a DecodeError would otherwise come back to it for ever.
	var clean []row
	for _, r := range rows {
		if r.Faults == nil {
			clean = append(clean, r)
		} else {
			s.faulty = append(s.faulty, r)
		}
	}
	return s.yieldBatch(clean, false)
}

// note learns from rows that are about to be delivered.
func (s *syncRun) note(rows []row) {
	ids := map[string]bool{}
	for _, r := range rows {
		ids[r.Value.ID] = r.Value.ID != ""
		// Whenever a finding with an unreadable time changed, the checkpoint has to pass it.
		if at := cmp.Or(r.Value.UpdatedAt, s.horizon); at.After(s.newest) {
			s.newest = at
		}
	}
	s.faulty = slices.DeleteFunc(s.faulty, func(older row) bool { return ids[older.Value.ID] })
}

// advance moves the checkpoint toward through, and reports whether it moved.
func (s *syncRun) advance(through time.Time) bool {
	if through.After(s.horizon) {
		through = s.horizon
	}
	if !through.After(s.checkpoint.at) {
		return false
	}
	s.checkpoint.at = through
	return true
}

// emit yields rows, and those that were waiting.
func (s *syncRun) emit(rows []row, moved bool) error {
	rows, s.faulty = append(s.faulty, rows...), nil
	return s.yieldBatch(rows, moved)
}

func (s *syncRun) yieldBatch(rows []row, moved bool) error {
	if len(rows) == 0 && !moved {
		return nil
	}
	findings, err := values(rows)
	if !s.yield(&FindingBatch{Findings: findings, Checkpoint: s.checkpoint}, err) {
		return errLoopLeft
	}
	return nil
}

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
	if m := checkpointPrefix.FindStringSubmatch(text); m != nil && m[1] != checkpointVersion {
		return fmt.Errorf("ptaas: the checkpoint is of a later format, version %s: upgrade this module", m[1])
	}
	if parts := strings.Split(text, "_"); len(parts) == 5 {
		at, err := time.Parse(checkpointLayout, parts[1])
		if parsed := (Checkpoint{at, parts[2], parts[3]}); err == nil && parsed.String() == text {
			*c = parsed
			return nil
		}
	}
	return errors.New("ptaas: the checkpoint is damaged or empty: restore it, or start again from the zero Checkpoint")
}

// fingerprint is enough to tell two settings apart, and too little to reveal one.
func fingerprint(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x", parts))
	return fmt.Sprintf("%x", sum[:4])
}
