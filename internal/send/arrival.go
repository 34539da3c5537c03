package send

import (
	"errors"
	"net/http/httptrace"
	"slices"
)

// This file tells whether an attempt may have reached the service, which decides whether a
// write can be resent and whether its failure is certain.

var errStreamReset = errors.New("the server reset the HTTP/2 stream")

// trace learns whether a write got a connection. It also stops HTTP/2 from
// resending a write with no body, as it does when the stream is reset.
func (a *attemptState) trace(uri string) *httptrace.ClientTrace {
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

// mayHaveArrived is true unless the service refused the attempt or it provably
// got no connection. A trace that says nothing is no proof, because a user's
// transport can drop it.
func (a *attemptState) mayHaveArrived() bool {
	if a.status != 0 {
		return a.status/100 != 4 && a.status != StatusBandwidthExceeded
	}
	return a.sent && (!a.askedConn.Load() || a.gotConn.Load())
}

func (c *call) countArrival(a *attemptState) {
	if !a.mayHaveArrived() {
		return
	}
	if c.res.Arrivals == 0 {
		c.firstArrival = a.began
	}
	c.res.Arrivals++
}
