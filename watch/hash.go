package watch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	stdhash "hash"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ptaas/ptaas"
)

// hash tells two versions of a finding apart. It leaves out the URLs, which can differ from
// one read to the next.
//
// It is stored, so it must stay the same in every release, or every finding would come again.
// That is why it names each field. If a member of Extra gets a field of its own, put it back
// among the members here.
func hash(f *ptaas.Finding) string {
	h := hasher{sha256.New()}
	h.add("finding", f.ID, f.Tag, f.Title, f.Description, f.TypeCategory, string(f.Severity), string(f.State),
		f.ProofOfConcept, f.SeverityJustification, f.SuggestedFix, f.Prerequisites, f.HTTPRequest,
		f.PentestID, f.AssetID, f.RefKey, f.PredecessorID, f.SuccessorID,
		strconv.Itoa(f.Impact), strconv.Itoa(f.Likelihood), instant(f.CreatedAt), instant(f.UpdatedAt))
	h.add("targets", f.AffectedTargets...)
	for _, label := range f.Labels {
		h.add("label", label.Name)
	}
	for _, e := range f.Log {
		h.add("log", string(e.Action), strconv.Itoa(e.Value.Number), string(e.Value.State), instant(e.Timestamp))
	}
	for _, a := range f.Attachments {
		h.add("attachment", a.ID, a.FileName)
	}
	for _, c := range f.CVSSs {
		h.add("cvss", strconv.FormatFloat(c.Score, 'g', -1, 64), c.Severity, c.Vector, c.Version)
	}
	for _, c := range f.CWEs {
		h.add("cwe", strconv.Itoa(c.ID), c.Name)
	}
	for _, c := range f.CVEs {
		h.add("cve", c.ID, canonical(c.ThreatIntel))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Extra)) {
		h.add("member", name, canonical(f.Extra[name]))
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

type hasher struct{ stdhash.Hash }

// add writes each value after its length, so that no two lists give the same bytes.
func (h hasher) add(kind string, values ...string) {
	fmt.Fprintf(h, "%s %d;", kind, len(values))
	for _, value := range values {
		fmt.Fprintf(h, "%d:%s", len(value), value)
	}
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// canonical returns JSON with its members sorted and its spacing dropped.
func canonical(raw json.RawMessage) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value)     // It fails only if raw is empty, which counts as null.
	text, _ := json.Marshal(value) // What was decoded can be encoded.
	return string(text)
}
