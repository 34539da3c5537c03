//go:build !race

// In a small bucket whose offsets are damaged, bbolt reads past its own copy of the bucket. The
// checksum then refuses the file, but the race detector reports the read, so this test is left
// out of its builds.

package boltstore_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch/boltstore"
)

func TestRandomDamageIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	good, org, random := firstStore(t), firstService(t).OrgID(), rand.New(rand.NewPCG(1, 1))
	want, err := open(t, fileWith(t, good)).Load(t.Context(), org)
	require.NoError(t, err)
	refused := 0
	for range 300 {
		data := bytes.Clone(good)
		data[(2+random.IntN(len(good)/4096-2))*4096+random.IntN(200)] ^= 1 << random.IntN(8)
		store, err := boltstore.Open(fileWith(t, data))
		if err != nil {
			refused++
			continue
		}
		got, err := store.Load(t.Context(), org)
		require.NoError(t, errors.Join(err, store.Close()))
		assert.Equal(t, want, got)
	}
	assert.Positive(t, refused)
}
