package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheFileOfTheLastKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "last-key")
	for _, text := range []string{"", "T-12"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := openKeyCounter(path, nil)
		require.ErrorContains(t, err, "last-key must contain the number of the last ticket key")
	}
	require.NoError(t, os.WriteFile(path, []byte("\ufeff12\r\n"), 0o600))
	keys, err := openKeyCounter(path, nil)
	require.NoError(t, err)
	assert.Equal(t, 12, keys.last)
}
