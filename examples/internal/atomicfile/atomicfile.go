// Package atomicfile replaces a file atomically, so that a crash leaves either the old contents or the new contents.
package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Pending is a replacement in progress. Its temporary file exists, and only the file's owner can read it.
type Pending struct {
	temp *os.File
	path string
}

// Write replaces the file at path with data.
func Write(path string, data []byte) error {
	p, err := Begin(path)
	if err != nil {
		return err
	}
	return p.Commit(data)
}

// Begin creates the temporary file and reserves 1 KiB in it. This detects up front that path cannot be replaced, before
// the caller has data that it must not lose.
func Begin(path string) (*Pending, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory", path)
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new-*")
	if err != nil {
		return nil, err
	}
	p := &Pending{temp, path}
	_, err = temp.Write(make([]byte, 1<<10))
	if err := errors.Join(err, temp.Sync()); err != nil {
		p.Abort()
		return nil, err
	}
	return p, nil
}

// Commit writes data to the temporary file, and then renames that file to the path. If only the rename fails, the error
// names the temporary file, which contains the data.
func (p *Pending) Commit(data []byte) error {
	_, err := p.temp.WriteAt(data, 0)
	if err := errors.Join(err, p.temp.Truncate(int64(len(data))), p.temp.Sync(), p.temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(p.temp.Name(), p.path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(p.path)); err == nil {
		_ = dir.Sync() // Not every system can sync a directory.
		_ = dir.Close()
	}
	return nil
}

// Abort removes the temporary file, and leaves the old file unchanged.
func (p *Pending) Abort() {
	_ = p.temp.Close()
	_ = os.Remove(p.temp.Name())
}
