package send

import (
	"context"
	"errors"
	"io"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"
)

// This file tells whether an attempt may have reached the service, which decides whether a
// write can be resent and whether its failure is certain.

var errStreamReset = errors.New("the server reset the HTTP/2 stream")

// trace learns whether a write got a connection. It also stops HTTP/2 from
// resending a write with no body, as it does when the stream is reset.
func (a *attempt) trace(uri string) *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn: func(string) {
			a.askedConn.Store(true)
			if a.wroteStream.Load() {
				a.cancel(errStreamReset)
			}
		},
		GotConn: func(httptrace.GotConnInfo) { a.gotConn.Store(true) },
		WroteHeaderField: func(name string, values []string) {
			if name == ":path" && slices.Contains(values, uri) {
				a.wroteStream.Store(true)
			}
		},
	}
}

// mayHaveArrived is true unless the service refused the attempt, or it provably got no
// connection or only part of its file. A trace that says nothing is no proof, because a
// user's transport can drop it.
func (a *attempt) mayHaveArrived() bool {
	if a.unsent > 0 && a.status/100 != 2 {
		return false
	}
	if a.status != 0 {
		wasRefused := a.status/100 == 4 || a.status == StatusBandwidthExceeded
		return !wasRefused
	}
	gotNoConnection := a.askedConn.Load() && !a.gotConn.Load()
	return a.sent && !gotNoConnection
}

func (c *call) countArrival(a *attempt) {
	if !a.mayHaveArrived() {
		return
	}
	if c.res.Arrivals == 0 {
		c.firstArrival = a.began
	}
	c.res.Arrivals++
}

// uploadReader is the body of an upload. It can prove that its end was never sent.
type uploadReader struct {
	r io.Reader

	mu       sync.Mutex
	left     int64
	lastRead time.Time // when the transport last took bytes
	stopped  bool
}

func (u *uploadReader) Read(b []byte) (int, error) {
	n, err := u.r.Read(b)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stopped && n > 0 {
		return 0, context.Canceled
	}
	u.left -= int64(n)
	u.lastRead = time.Now()
	return n, err
}

// stop gives the transport no more bytes, and returns how many it has not had and when it last took any.
func (u *uploadReader) stop() (unsent int64, lastRead time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
	return u.left, u.lastRead
}
