package boltstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// noWait makes bbolt try the file's lock only once. With no timeout it would wait forever.
const noWait = time.Nanosecond

func open(path string) (*Store, error) {
	path, err := filepath.Abs(path) // Save checks the path, perhaps from another working directory.
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, err
		}
	}
	if err := verify(path); err != nil {
		return nil, err
	}
	// Copying or restoring the file may have loosened its permissions. Ignore the error, because only the owner can
	// change the mode, and a file that is shared through its group, as on a Kubernetes volume, has to stay as it is.
	_ = os.Chmod(path, 0o600)
	db, err := openBolt(path, bbolt.Options{})
	if err != nil {
		return nil, err
	}
	store := &Store{db: db}
	err = db.View(func(tx *bbolt.Tx) (err error) {
		store.lastTx = tx.ID()
		store.file, err = os.Stat(path)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return store, nil
}

// openBolt opens a file with bbolt, and distinguishes a damaged file from an operating system error.
func openBolt(path string, options bbolt.Options) (db *bbolt.DB, err error) {
	var file *os.File
	options.Timeout = noWait
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode) //nolint:gosec // The caller names the file.
		return file, err
	}
	panicErr := catchDamage(func() error {
		db, err = bbolt.Open(path, 0o600, &options)
		return nil
	})
	if panicErr != nil { // bbolt had no chance to close the file.
		unlock(file)
		_ = file.Close()
		return nil, panicErr
	}
	if err != nil && isDamage(err) {
		return nil, damaged(err)
	}
	return db, err
}

func isDamage(err error) bool {
	return errors.Is(err, bolterrors.ErrInvalid) ||
		errors.Is(err, bolterrors.ErrChecksum) ||
		errors.Is(err, bolterrors.ErrVersionMismatch) ||
		strings.HasPrefix(err.Error(), "file size too small") // bbolt has no sentinel for it.
}

// create builds an empty store under a temporary name, and then moves it into place. That way, a crash never leaves a
// half-written store at path.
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
	err = moveIfAbsent(temp.Name(), path, os.Link)
	if errors.Is(err, fs.ErrExist) { // Another process created the store first.
		return nil
	}
	return err
}

// moveIfAbsent gives a file a new name, but never replaces an existing file with that name. A hard link does that
// atomically. On a volume without hard links, moveIfAbsent first claims the name by creating an empty file.
func moveIfAbsent(from, to string, link func(from, to string) error) error {
	err := link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	claim, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600) //nolint:gosec // The caller names the file.
	if err != nil {
		return err
	}
	return errors.Join(claim.Close(), os.Rename(from, to))
}
