// Package boltstore keeps the state of a [watch.Watcher] in one file, with go.etcd.io/bbolt.
//
//	store, err := boltstore.Open("watch.db")
//	if err != nil {
//		return err
//	}
//	defer store.Close()
package boltstore

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ptaas/ptaas/watch"
)

// The file has one bucket of entries for each organization, and a bucket named "meta". The meta bucket contains the
// version of this layout, and a checksum of all the entries, because bbolt does not checksum its data.
const (
	layoutVersion = 1
	orgPrefix     = "org/"
)

var metaBucket, versionKey, checksumKey = []byte("meta"), []byte("version"), []byte("checksum")

// Store is a [watch.Store] that keeps its entries in a file. When Save returns, the entries are on disk.
type Store struct {
	db   *bbolt.DB
	file fs.FileInfo // as it was opened

	mu     sync.Mutex // held by Save
	lastTx int        // the number of the last transaction that was saved
}

var _ watch.Store = (*Store)(nil)

// Open opens the store at path, and creates it if the file does not exist. If the current user owns the file, Open sets
// its mode to 0600, so that other users cannot read it.
//
// Open does not wait if another process has the file open, but fails immediately. It also fails if the file is empty or
// damaged, or uses a later format than this release can read.
func Open(path string) (*Store, error) {
	store, err := open(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("the file is in use by another process, or this process has already opened it")
	}
	if err != nil {
		return nil, fmt.Errorf("boltstore: opening %s: %w", path, err)
	}
	return store, nil
}

// Close releases the file.
func (s *Store) Close() error { return s.db.Close() }

// Load returns an organization's entries.
func (s *Store) Load(ctx context.Context, orgID string) (map[string]string, error) {
	entries := map[string]string{}
	err := transact(ctx, s.db.View, func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(orgPrefix + orgID))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, value []byte) error {
			entries[string(key)] = string(value)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// Save sets the given entries in one transaction. An empty value deletes its key. It fails if the file has been
// deleted or replaced since it was opened, because the entries would be gone at the next start.
func (s *Store) Save(ctx context.Context, orgID string, entries map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := transact(ctx, s.db.Update, func(tx *bbolt.Tx) error {
		if err := s.checkFile(tx); err != nil {
			return err
		}
		name := []byte(orgPrefix + orgID)
		meta := tx.Bucket(metaBucket)
		bucket, err := tx.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		sum := binary.BigEndian.Uint64(meta.Get(checksumKey))
		for _, text := range slices.Sorted(maps.Keys(entries)) { // bbolt is slow at many keys out of order.
			key := []byte(text)
			value := []byte(entries[text])
			sum += checksum(name, key, value) - checksum(name, key, bucket.Get(key))
			if len(value) == 0 {
				err = bucket.Delete(key)
			} else {
				err = bucket.Put(key, value)
			}
			if err != nil {
				return err
			}
		}
		return meta.Put(checksumKey, binary.BigEndian.AppendUint64(nil, sum))
	})
	if err == nil {
		s.lastTx++
	}
	return err
}

// checkFile returns an error if the path no longer refers to the open file. Copying another store over the file keeps
// the file's identity, so checkFile also compares the number of the last transaction.
func (s *Store) checkFile(tx *bbolt.Tx) error {
	current, err := os.Stat(s.db.Path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || !os.SameFile(s.file, current) || tx.ID() != s.lastTx+1 {
		return fmt.Errorf("%s was deleted or replaced while it was open: close the store and open it again", s.db.Path())
	}
	return nil
}

func transact(ctx context.Context, in func(func(*bbolt.Tx) error) error, f func(*bbolt.Tx) error) error {
	err := ctx.Err()
	if err == nil {
		err = catchDamage(func() error { return in(f) })
	}
	if err != nil {
		return fmt.Errorf("boltstore: %w", err)
	}
	return nil
}

// checksum returns the checksum of one entry, or 0 if the entry does not exist. The file's checksum is the sum of the
// checksums of all its entries.
func checksum(bucket, key, value []byte) uint64 {
	if len(value) == 0 {
		return 0
	}
	h := sha256.New()
	for _, part := range [][]byte{bucket, key, value} {
		fmt.Fprintf(h, "%d:", len(part))
		h.Write(part) // Write directly, because a damaged length could make a buffer huge.
	}
	return binary.BigEndian.Uint64(h.Sum(nil))
}
