package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// noWait makes bbolt try the file's lock only once. With no timeout it would wait for ever.
const noWait = time.Nanosecond

func open(path string) (db *bbolt.DB, err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, err
		}
	}
	if err := verify(path); err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil { // A copy or a restore may have widened it.
		return nil, err
	}
	err = catchDamage(func() (err error) {
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: noWait})
		return err
	})
	return db, err
}

// create makes an empty store under another name, and then links it into place. So a crash
// never leaves half a store there, and an empty file can only be a damaged one.
func create(path string) error {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bbolt.Open(temp.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		return errors.Join(meta.Put(versionKey, []byte(strconv.Itoa(layoutVersion))), meta.Put(checksumKey, make([]byte, 8)))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), path); !errors.Is(err, fs.ErrExist) { // Another process may have been quicker.
		return err
	}
	return nil
}

// verify reads the whole file, and changes nothing in it.
func verify(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("it is a directory")
	case info.Size() == 0:
		return damaged("it is empty")
	}
	return catchDamage(func() error {
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: noWait, ReadOnly: true})
		switch {
		case errors.Is(err, bolterrors.ErrTimeout), errors.Is(err, fs.ErrPermission):
			return err
		case err != nil:
			return damaged(err)
		}
		defer db.Close()
		return db.View(func(tx *bbolt.Tx) error {
			if tx.Size() > info.Size() {
				return damaged("it is cut short")
			}
			return verifyEntries(tx)
		})
	})
}

func verifyEntries(tx *bbolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return damaged("it has no format version")
	}
	switch version, _ := strconv.Atoi(string(meta.Get(versionKey))); {
	case version > layoutVersion:
		return fmt.Errorf("the store is of a later format, version %d: upgrade this module", version)
	case version != layoutVersion:
		return damaged("it has no format version")
	}
	var sum uint64
	err := tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		if bytes.Equal(name, metaBucket) {
			return nil
		}
		return bucket.ForEach(func(key, value []byte) error {
			sum += checksum(name, key, value)
			return nil
		})
	})
	if err == nil && !bytes.Equal(meta.Get(checksumKey), binary.BigEndian.AppendUint64(nil, sum)) {
		return damaged("its checksum is wrong")
	}
	return err
}

// catchDamage turns what a bad page does to bbolt, a panic or a memory fault, into an error.
func catchDamage(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = damaged(p)
		}
	}()
	return f()
}

func damaged(cause any) error {
	return fmt.Errorf("the store is damaged, or is not a store (%v): restore it, or remove it to have every finding announced again", cause)
}
