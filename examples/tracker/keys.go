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

// keyCounter generates ticket keys. It must never reuse a key, because the service may still have a link to a ticket
// that was removed. That is why the last number is stored in its own file.
type keyCounter struct {
	path string
	last int
}

// openKeyCounter reads the last number that was used. If an existing ticket has a higher number, it uses that instead.
func openKeyCounter(path string, tickets []*ticket) (*keyCounter, error) {
	last, err := readLastKey(path)
	if err != nil {
		return nil, err
	}
	k := &keyCounter{path: path, last: last}
	for _, t := range tickets {
		// A key in another format cannot clash with our keys.
		number, _ := strconv.Atoi(strings.TrimPrefix(t.Key, keyPrefix))
		k.last = max(k.last, number)
	}
	if err := k.save(); err != nil {
		return nil, err
	}
	return k, nil
}

// readLastKey returns 0 if there is no such file yet.
func readLastKey(path string) (int, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	last, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")))
	if err != nil {
		return 0, fmt.Errorf("%s must contain the number of the last ticket key, such as 12 for %s12", path, keyPrefix)
	}
	return last, nil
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
