package watch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// hash returns a fingerprint that tells two versions of a finding apart. It leaves out what can differ between two
// reads without any edit: the order of a list, fields that are null, EPSS scores, and the URL fields that we know,
// which are WebURL and the signed download URL of each attachment.
//
// It cannot recognize a URL anywhere else. A signed URL inside Extra is hashed like any other value, so the finding
// counts as changed whenever the signature changes.
//
// The hash is stored, so it must stay the same in every release, or every finding would be delivered again. That is why
// this function names each field explicitly. If a JSON field moves from Extra to a struct field of its own, add it back
// to the extra fields here.
func hash(f *ptaas.Finding) string {
	h := newHasher()
	h.addPlainFields(f)
	addSet(h, "targets", f.AffectedTargets, func(target string) []string { return []string{target} })
	addSet(h, "labels", f.Labels, func(l ptaas.Label) []string { return []string{l.Name} })
	addSet(h, "log", f.Log, func(e ptaas.LogEntry) []string {
		return []string{string(e.Action), strconv.Itoa(e.Value.Number), string(e.Value.State), instant(e.Timestamp)}
	})
	addSet(h, "attachments", f.Attachments, func(a ptaas.Attachment) []string { return []string{a.ID, a.FileName} })
	addSet(h, "cvsss", f.CVSSs, func(c ptaas.CVSS) []string {
		return []string{strconv.FormatFloat(c.Score, 'g', -1, 64), c.Severity, c.Vector, c.Version}
	})
	addSet(h, "cwes", f.CWEs, func(c ptaas.CWE) []string { return []string{strconv.Itoa(c.ID), c.Name} })
	addSet(h, "cves", f.CVEs, func(c ptaas.CVE) []string { return []string{c.ID, encode(essence(parseJSON(c.ThreatIntel)))} })
	h.addExtra(f.Extra)
	return h.text()
}

func engagementHash(f *ptaas.EngagementFinding) string {
	h := newHasher()
	h.add("engagement", hash(f.AsFinding()), f.EngagementID, string(f.FindingType), f.CodeSnippets, f.CVSSScore)
	h.addExtra(f.Extra)
	return h.text()
}

// dastHash leaves out the fields that change whenever a scan finds the same flaw again: the list of scans, the time,
// and the HTTP exchanges.
func dastHash(f *ptaas.DASTFinding) string {
	h := newHasher()
	h.add("dast", hash(f.AsFinding()), f.TargetID)
	h.addExtra(f.Extra)
	return h.text()
}

// hasher collects the bytes to hash.
type hasher struct{ data []byte }

func newHasher() *hasher { return &hasher{make([]byte, 0, 1024)} }

// add writes each value after its length, so that two different lists never produce the same bytes.
func (h *hasher) add(kind string, values ...string) {
	h.data = append(h.data, kind+" "+strconv.Itoa(len(values))+";"...)
	for _, value := range values {
		h.data = strconv.AppendInt(h.data, int64(len(value)), 10)
		h.data = append(append(h.data, ':'), value...)
	}
}

func (h *hasher) addPlainFields(f *ptaas.Finding) {
	h.add("finding", f.ID, f.Tag, f.Title, f.Description, f.TypeCategory, string(f.Severity), string(f.State),
		f.ProofOfConcept, f.SeverityJustification, f.SuggestedFix, f.Prerequisites, f.HTTPRequest,
		f.PentestID, f.AssetID, f.RefKey, f.PredecessorID, f.SuccessorID,
		strconv.Itoa(f.Impact), strconv.Itoa(f.Likelihood), instant(f.CreatedAt), instant(f.UpdatedAt))
}

// addSet adds the items of a list in sorted order, so that the order of the list does not affect the hash.
func addSet[T any](h *hasher, kind string, items []T, fields func(T) []string) {
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = fields(item)
	}
	slices.SortFunc(rows, slices.Compare)
	for _, row := range rows {
		h.add(kind, row...)
	}
}

func (h *hasher) addExtra(extra map[string]json.RawMessage) {
	fields := make(map[string]any, len(extra))
	for name, raw := range extra {
		fields[name] = parseJSON(raw)
	}
	h.add("extra", encode(essence(fields)))
}

func (h *hasher) text() string {
	sum := sha256.Sum256(h.data)
	return hex.EncodeToString(sum[:12])
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// parseJSON decodes a value whose shape is not documented. It treats empty input as null.
func parseJSON(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It fails only if raw is empty.
	return value
}

// essence normalizes a JSON value for hashing. It sorts arrays, and drops null fields and EPSS scores. An object with
// no fields left becomes null.
func essence(value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]json.RawMessage, len(value))
		for i, item := range value {
			items[i] = json.RawMessage(encode(essence(item)))
		}
		slices.SortFunc(items, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
		return items
	case map[string]any:
		for name, field := range value {
			value[name] = essence(field)
			if value[name] == nil || isEPSS(name) {
				delete(value, name)
			}
		}
		if len(value) == 0 {
			return nil
		}
	}
	return value
}

func isEPSS(name string) bool {
	return strings.HasSuffix(name, "epss_score") || strings.HasSuffix(name, "epss_percentile")
}
