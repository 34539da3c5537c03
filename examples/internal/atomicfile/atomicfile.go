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

// Write replaces the file at path with data.
func Write(path string, data []byte) error {
	p, err := Begin(path)
	if err != nil {
		return err
	}
	return p.Commit(data)
}

// Begin fails now if path could not be replaced later. It reserves room for 1 KiB.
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

// Commit puts data on disk, and then in place. If only the second step fails, the error
// names the file that has the data.
func (p *Pending) Commit(data []byte) error {
	_, err := p.temp.WriteAt(data, 0)
	if err := errors.Join(err, p.temp.Truncate(int64(len(data))), p.temp.Sync(), p.temp.Close()); err != nil {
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
