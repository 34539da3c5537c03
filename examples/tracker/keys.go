package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/ptaas/ptaas/examples/internal/atomicfile"
)

const keyPrefix = "T-"

// keyCounter gives out the keys of tickets, and never one twice: the service may still have a link to a
// ticket that was removed. So the last number has a file of its own.
type keyCounter struct {
	path string
	last int
}

// openKeyCounter reads the last number, and raises it to that of the tickets if theirs is higher.
func openKeyCounter(path string, tickets []*ticket) (*keyCounter, error) {
	k := &keyCounter{path: path}
	text, err := os.ReadFile(path)
	if err == nil {
		k.last, err = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, t := range tickets {
		number, _ := strconv.Atoi(strings.TrimPrefix(t.Key, keyPrefix)) // Any other key cannot clash with ours.
		k.last = max(k.last, number)
	}
	if err := k.save(); err != nil {
		return nil, err
	}
	return k, nil
}

// next saves a new number before it returns the key.
func (k *keyCounter) next() (string, error) {
	k.last++
	if err := k.save(); err != nil {
		return "", err
	}
	return keyPrefix + strconv.Itoa(k.last), nil
}

func (k *keyCounter) save() error { return atomicfile.Write(k.path, []byte(strconv.Itoa(k.last)+"\n")) }
