package ptaastest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
)

const base62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// ids generates identifiers that look random but are deterministic. An id depends only on the tenant and on how many
// ids of its kind came before it.
type ids struct {
	tenant string // empty unless WithTenant was used
	offset int64  // derived from the tenant, for the numbers of version 1
	counts map[string]int
	taken  map[string]bool
}

func newIDs(tenant string) ids {
	g := ids{counts: map[string]int{}, taken: map[string]bool{}}
	if tenant != "" {
		sum := sha256.Sum256([]byte(tenant))
		g.tenant = tenant + "/"
		g.offset = int64(binary.BigEndian.Uint64(sum[:]) >> 16)
	}
	return g
}

// record is the part that every row of a list has in common.
type record struct {
	serial int   // increases with each new record, and breaks ties in a sort
	offset int64 // copied from ids.offset
}

func (r record) base() record { return r }

func (g *ids) count(kind string) int {
	g.counts[kind]++
	return g.counts[kind]
}

func (g *ids) newRecord() record { return record{g.count("record"), g.offset} }

func (g *ids) next(prefix string) string {
	for {
		if id := prefix + opaque(g.tenant+prefix+strconv.Itoa(g.count(prefix))); !g.taken[id] {
			return id
		}
	}
}

// claim reserves *id, and generates it first if it is empty. It returns an error if any object has ever had that id.
func (g *ids) claim(id *string, prefix string) error {
	if *id == "" {
		*id = g.next(prefix)
	}
	if g.taken[*id] {
		return fmt.Errorf("the id %q has already been used", *id)
	}
	g.taken[*id] = true
	return nil
}

// checkFree returns an error if claiming all the ids in list would fail. Empty ids are always free.
func (g *ids) checkFree(list []string) error {
	seen := map[string]bool{}
	for _, id := range list {
		isTaken := g.taken[id] || seen[id]
		if id != "" && isTaken {
			return fmt.Errorf("the id %q has already been used", id)
		}
		seen[id] = true
	}
	return nil
}

// opaque returns 22 letters and digits that depend only on seed.
func opaque(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	text := sum[:22]
	for i, b := range text {
		text[i] = base62[b%62]
	}
	return string(text)
}

// v1ID returns the record's short id for version 1. The multiplier is coprime with 62, so no two records get the same
// id.
func (r record) v1ID(prefix string) string {
	text := make([]byte, 7)
	n := int64(r.serial)*2_654_435_761 + 1_234_567_890_123 + r.offset
	for i := range text {
		text[i] = base62[n%62]
		n /= 62
	}
	return prefix + string(text)
}

// v1Number returns the record's id in the events of version 1.
func (r record) v1Number() string { return strconv.FormatInt(int64(r.serial)+r.offset, 10) }
