//go:build unix && !solaris && !aix

package boltstore

import (
	"os"
	"syscall"
)

// unlock releases bbolt's lock on a file. Closing the file does not, while it is still mapped.
func unlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }
