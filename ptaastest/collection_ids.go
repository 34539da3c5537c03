package ptaastest

import (
	"crypto/sha256"
	"fmt"
	"strconv"
)

const base62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// ids hands out identifiers that look random, and depend only on how many of their kind
// came before.
type ids struct {
	counts map[string]int
	taken  map[string]bool
}

// record is what every row of a list has.
type record struct {
	serial int // rises with each record made; it breaks ties in a sort
}

func (r record) base() record { return r }

func (g *ids) count(kind string) int {
	g.counts[kind]++
	return g.counts[kind]
}

func (g *ids) newRecord() record { return record{g.count("record")} }

func (g *ids) next(prefix string) string {
	for {
		if id := prefix + opaque(prefix+strconv.Itoa(g.count(prefix))); !g.taken[id] {
			return id
		}
	}
}

// claim makes *id one that no other object has had, filling it in if it is empty.
func (g *ids) claim(id *string, prefix string) error {
	if *id == "" {
		*id = g.next(prefix)
	}
	if g.taken[*id] {
		return fmt.Errorf("the id %q is taken", *id)
	}
	g.taken[*id] = true
	return nil
}

// checkFree returns an error if claiming each of list would. Empty ids are always free.
func (g *ids) checkFree(list []string) error {
	seen := map[string]bool{}
	for _, id := range list {
		isTaken := g.taken[id] || seen[id]
		if id != "" && isTaken {
			return fmt.Errorf("the id %q is taken", id)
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

// v1ID returns the record's short id. The factor shares no divisor with 62, so no two
// records get the same.
func (r record) v1ID(prefix string) string {
	text := make([]byte, 7)
	n := int64(r.serial)*2_654_435_761 + 1_234_567_890_123
	for i := range text {
		text[i] = base62[n%62]
		n /= 62
	}
	return prefix + string(text)
}
