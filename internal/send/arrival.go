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

// This file determines whether an attempt may have reached the service. That decides whether a write can be resent, and
// whether a failed write is known to have changed nothing.

var errStreamReset = errors.New("the server reset the HTTP/2 stream")

// trace records whether a write got a connection. It also stops the HTTP/2 transport from resending a write that has no
// body, which the transport otherwise does when the stream is reset.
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

// mayHaveArrived reports whether the service may have acted on the attempt. It is false only if the service rejected or
// rate limited the attempt, or if we can prove that the attempt was not sent, got no connection, or sent only part of
// its file. A trace with no events proves nothing, because a user's transport can drop the trace.
func (a *attempt) mayHaveArrived() bool {
	if a.unsent > 0 && a.status/100 != 2 {
		return false
	}
	if a.status != 0 {
		wasRejected := a.status/100 == 4 || a.status == StatusBandwidthExceeded
		return !wasRejected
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

// uploadReader is the body of an upload. It counts the bytes that the transport reads, so that we can prove when the
// end of the body was never sent.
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

// stop prevents the transport from reading any more bytes. It returns how many bytes are unread, and the time of the
// last read.
func (u *uploadReader) stop() (unsent int64, lastRead time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
	return u.left, u.lastRead
}
