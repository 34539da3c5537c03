package ptaastest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

const (
	retries         = 5
	retryEvery      = 5 * time.Second
	redeliverEvery  = time.Hour
	deactivateAfter = 48 * time.Hour
	deliveryTimeout = 10 * time.Second // in real time, not on the fake's clock
)

// Receive makes the fake deliver the events for a webhook URL to handler, in memory. Pass a nil handler to remove the
// receiver, so that deliveries fail.
//
// The handler runs on its own goroutine, and may call the API. A delivery fails if the handler takes more than 10
// seconds, as it would over a socket.
//
// The call that causes an event does not return until the handler has returned, even if it is an API call. The handler
// must therefore not wait for the code that made that call. If it has to, use [WithBackgroundDeliveries].
func (s *Server) Receive(url string, handler http.Handler) {
	s.update(func() { s.receivers[url] = handler })
}

// delivery is one event on its way to one webhook.
type delivery struct {
	hook     *webhook
	term     int
	body     []byte
	attempts int
}

// try posts the event once, and reports whether it needs a retry. It returns false if the delivery succeeded, or if the
// webhook has been deactivated since the event was queued.
func (d *delivery) try() (failed bool) {
	w := d.hook
	return w.term == d.term && w.org.s.post(w.webhookSettings, d.body) != nil && w.term == d.term
}

// attempt makes the first delivery attempt, or one of the quick retries that follow it.
func (d *delivery) attempt() {
	w := d.hook
	s := d.hook.org.s
	s.update(func() {
		if !d.try() {
			return
		}
		d.attempts++
		if d.attempts <= retries {
			s.clock.at(s.clock.now().Add(retryEvery), d.attempt)
			return
		}
		w.failed = append(w.failed, d)
		if w.unhealthySince.IsZero() {
			w.unhealthySince = s.clock.instant()
			w.redeliverAt(w.unhealthySince.Add(redeliverEvery))
		}
	})
}

// redeliverAt schedules another attempt at each failed event. The webhook becomes healthy again once no failed event is
// left.
func (w *webhook) redeliverAt(due time.Time) {
	s := w.org.s
	term := w.term
	s.clock.at(due, func() {
		s.update(func() {
			for _, d := range slices.Clone(w.failed) {
				if w.term == term && !d.try() {
					w.failed = slices.DeleteFunc(w.failed, func(other *delivery) bool { return other == d })
				}
			}
			switch {
			case w.term != term:
			case len(w.failed) == 0:
				w.unhealthySince = time.Time{}
			case due.Sub(w.unhealthySince) >= deactivateAfter:
				w.setActive(false)
			default:
				w.redeliverAt(due.Add(redeliverEvery))
			}
		})
	})
}

// post makes one delivery. The caller must hold the lock. post releases it while the receiver runs, so any state may
// have changed by the time it returns.
func (s *Server) post(to webhookSettings, body []byte) error {
	handler := s.receivers[to.url]
	if s.life.Err() != nil {
		return errors.New("the server is closed")
	}
	date := s.clock.now().Format(http.TimeFormat)
	s.serving.Add(1)
	defer s.serving.Done()
	s.mu.Unlock()
	defer s.mu.Lock()

	ctx, cancel := context.WithTimeout(s.life, deliveryTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	// Event timestamps come from the fake's clock, so a receiver needs that clock to tell how old an event is.
	req.Header.Set("Date", date)
	if to.secret != "" {
		req.Header.Set("X-Secret", to.secret)
	}
	var status int
	switch {
	case handler != nil:
		status, err = s.callHandler(handler, req)
	case s.cfg.deliveryClient != nil:
		status, err = dialOut(*s.cfg.deliveryClient, req)
	default:
		err = errors.New("nothing receives at that url: see Server.Receive")
	}
	if err == nil && status/100 != 2 {
		err = fmt.Errorf("the receiver responded with %d", status)
	}
	return err
}

// callHandler serves a request in memory, and stops waiting when its context ends.
func (s *Server) callHandler(handler http.Handler, req *http.Request) (status int, err error) {
	req.RequestURI = req.URL.RequestURI()
	if req.URL.Path == "" {
		req.URL.Path = "/"
	}
	ctx := req.Context()
	recorder := httptest.NewRecorder()
	ended := make(chan error, 1)
	s.serving.Go(func() {
		err := errors.New("the receiver ended its goroutine")
		defer func() {
			if p := recover(); p != nil { // A real server would drop the connection.
				err = fmt.Errorf("the receiver panicked: %v", p)
			}
			ended <- err
		}()
		handler.ServeHTTP(recorder, req)
		err = ctx.Err()
	})
	select {
	case err := <-ended:
		return recorder.Code, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func dialOut(client http.Client, req *http.Request) (status int, err error) {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}
