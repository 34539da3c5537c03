//go:build unix && !solaris && !aix

package boltstore

import (
	"os"
	"syscall"
)

// unlock releases bbolt's lock on a file. Closing the file is not enough while the file is still memory-mapped.
func unlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }
