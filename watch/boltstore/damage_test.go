//go:build !race

// In a small bucket whose offsets are damaged, bbolt reads past its own copy of the bucket. The
// checksum then refuses the file, but the race detector reports the read, so this test is left
// out of its builds.

package boltstore_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch/boltstore"
)

// A damaged offset can point past the file, into the next one that this process has mapped. If that were
// a good copy of the same store, the damaged one would pass for good. So this test is not parallel, and
// keeps no good copy mapped.
func TestRandomDamageIsRefusedOrHarmless(t *testing.T) {
	good, org, random := firstStore(t), firstService(t).OrgID(), rand.New(rand.NewPCG(1, 1))
	want := entriesIn(t, fileWith(t, good), org)
	refused := 0
	for range 300 {
		data := bytes.Clone(good)
		data[(2+random.IntN(len(good)/4096-2))*4096+random.IntN(200)] ^= 1 << random.IntN(8)
		if isRefused(t, data, org, want) {
			refused++
		}
	}
	assert.Positive(t, refused)
}

func TestADamagedFreeListIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	good, org := firstStore(t), firstService(t).OrgID()
	want := entriesIn(t, fileWith(t, good), org)
	refused := 0
	for page := 2 * 4096; page < len(good); page += 4096 {
		if good[page+8] != 0x10 { // The flag of a free list.
			continue
		}
		for _, at := range []int{8, 10, 11, 15, 16, 17, 24} { // Its flag, its count, its length and its first two ids.
			for _, value := range []byte{0, 1, 2, 3, 4, 5, 6, 7, 0x70} {
				data := bytes.Clone(good)
				if data[page+at] = value; isRefused(t, data, org, want) {
					refused++
				}
			}
		}
	}
	assert.Positive(t, refused)
}

// isRefused opens a damaged store. If that works, saving must leave its entries as they were. If it
// fails, the file must not stay locked.
func isRefused(t *testing.T, data []byte, org string, want map[string]string) bool {
	t.Helper()
	path := fileWith(t, data)
	store, err := boltstore.Open(path)
	if err != nil {
		require.NoError(t, os.WriteFile(path, firstStore(t), 0o600))
		require.NoError(t, open(t, path).Close())
		require.NoError(t, os.Truncate(path, 0)) // After a panic, bbolt leaves the file mapped.
		return true
	}
	require.NoError(t, store.Save(t.Context(), "other", map[string]string{"key": strings.Repeat("x", 3000)}))
	require.NoError(t, store.Close())
	assert.Equal(t, want, entriesIn(t, path, org))
	return false
}

// entriesIn reads an organization's entries, and closes the store.
func entriesIn(t *testing.T, path, org string) map[string]string {
	t.Helper()
	store := open(t, path)
	entries, err := store.Load(t.Context(), org)
	require.NoError(t, errors.Join(err, store.Close()))
	return entries
}
