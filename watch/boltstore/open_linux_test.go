package boltstore

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "watch.db")
	require.NoError(t, create(path))
	return path
}

func TestAVolumeWithNoHardLinks(t *testing.T) {
	t.Parallel()
	noLinks := func(string, string) error { return syscall.EPERM }
	path := filepath.Join(t.TempDir(), "watch.db")
	require.NoError(t, moveIfAbsent(newFile(t), path, noLinks))
	require.NoError(t, verify(path))
	require.ErrorIs(t, moveIfAbsent(newFile(t), path, noLinks), fs.ErrExist)
}

func TestAFileThatAnotherUserOwns(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	path := newFile(t)
	require.NoError(t, os.Chmod(path, 0o666))
	require.NoError(t, os.Chmod(filepath.Dir(filepath.Dir(path)), 0o755))
	runtime.LockOSThread() // The thread ends with the test.
	require.NoError(t, syscall.Setfsuid(65534))
	defer func() { _ = syscall.Setfsuid(0) }()
	require.Error(t, os.Chmod(path, 0o600))

	store, err := Open(path)
	require.NoError(t, err)
	require.NoError(t, store.Close())
}

// It is not parallel, because the limit holds for the whole process.
func TestTooManyOpenFilesIsNoDamage(t *testing.T) {
	path := newFile(t)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, err := Open(path)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))

	require.ErrorIs(t, err, syscall.EMFILE)
	assert.NotRegexp(t, "damaged|remove", err.Error())
}
