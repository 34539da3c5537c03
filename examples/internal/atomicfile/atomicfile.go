// Package atomicfile replaces a file so that a crash leaves either the old or the new.
package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Pending is a replacement that has its temporary file, which only its owner can read.
type Pending struct {
	temp *os.File
	path string
}

// Begin fails now if path could not be replaced later.
func Begin(path string) (*Pending, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory", path)
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new-*")
	return &Pending{temp, path}, err
}

// Commit puts data on disk, and then in place. If only the second step fails, the error
// names the file that has the data.
func (p *Pending) Commit(data []byte) error {
	_, err := p.temp.Write(data)
	if err := errors.Join(err, p.temp.Sync(), p.temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(p.temp.Name(), p.path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(p.path)); err == nil {
		_ = dir.Sync() // Not every system can.
		_ = dir.Close()
	}
	return nil
}

// Abort leaves the old file as it is.
func (p *Pending) Abort() {
	_ = p.temp.Close()
	_ = os.Remove(p.temp.Name())
}
