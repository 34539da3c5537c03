package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"

	"go.etcd.io/bbolt"
)

var errEmptyFile = errors.New("the file is empty. If it is a placeholder, such as for a bind mount, mount its " +
	"directory instead and let Open create the file. If it used to contain a store, restore it from a backup")

// verify reads the whole file to check it for damage. It does not modify the file.
func verify(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("the path is a directory, not a file")
	case info.Size() == 0:
		return errEmptyFile
	}
	db, err := openBolt(path, bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return catchDamage(func() error {
		return db.View(func(tx *bbolt.Tx) error {
			if tx.Size() > info.Size() {
				return damaged("the file is truncated")
			}
			if err := verifyEntries(tx); err != nil {
				return err
			}
			return verifyPages(tx)
		})
	})
}

// verifyPages checks the list of free pages against the pages in use. If the list were wrong, the next save would
// overwrite entries. bbolt's Check does most of this, but it trusts the length of each page, and ignores a free page
// that lies outside the file. So verifyPages checks those two things first.
func verifyPages(tx *bbolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	free := 0
	for id := 2; id < pages; id++ { // The first two are the file's header.
		page, err := tx.Page(id)
		switch {
		case err != nil:
			return err
		case page.Type == "free":
			free++
		case page.OverflowCount < 0 || page.OverflowCount >= pages-id:
			return damaged("a page is longer than the file")
		default:
			id += page.OverflowCount
		}
	}
	if free != tx.DB().Stats().FreePageN {
		return damaged("its list of free pages is wrong")
	}
	var first error
	for err := range tx.Check() { // The channel must be drained.
		if first == nil {
			first = damaged(err)
		}
	}
	return first
}

func verifyEntries(tx *bbolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return damaged("it has no format version")
	}
	version, _ := strconv.Atoi(string(meta.Get(versionKey)))
	switch {
	case version > layoutVersion:
		return fmt.Errorf("the store uses a later format, version %d: upgrade this module to read it", version)
	case version != layoutVersion:
		return damaged("it has no format version")
	}
	var sum uint64
	err := tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		if bytes.Equal(name, metaBucket) {
			return nil
		}
		return bucket.ForEach(func(key, _ []byte) error {
			// Get also reads the index pages. Do that here, where a memory fault can be caught, because a fault inside
			// Check cannot be.
			sum += checksum(name, key, bucket.Get(key))
			return nil
		})
	})
	if err == nil && !bytes.Equal(meta.Get(checksumKey), binary.BigEndian.AppendUint64(nil, sum)) {
		return damaged("its checksum is wrong")
	}
	return err
}

// catchDamage calls f, and converts a panic or a memory fault into an error. A damaged page can cause either in bbolt.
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
	return fmt.Errorf("the store is damaged, or is not a store (%v): restore it from a backup. "+
		"If you remove it instead, every finding is delivered again, and deletions not yet detected are never delivered", cause)
}
