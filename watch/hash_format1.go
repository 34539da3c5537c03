package watch

import (
	"maps"
	"slices"
	"strconv"

	"github.com/ptaas/ptaas"
)

// format1Hash is the hash that store format 1 used. It must never change. Unlike [hash], it is affected by the order of
// lists, by null fields and by EPSS scores.
func format1Hash(f *ptaas.Finding) string {
	h := newHasher()
	h.addPlainFields(f)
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
		h.add("cve", c.ID, encode(parseJSON(c.ThreatIntel)))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Extra)) {
		h.add("member", name, encode(parseJSON(f.Extra[name])))
	}
	return h.text()
}
