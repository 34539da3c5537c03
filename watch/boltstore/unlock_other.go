//go:build !unix || solaris || aix

package boltstore

import "os"

// unlock has nothing to do on a system where closing a file releases its lock.
func unlock(*os.File) {}
