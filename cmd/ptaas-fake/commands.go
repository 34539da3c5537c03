package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// These are the handlers of the control routes. The fake panics when it is misused, and [command.run] turns that panic
// into an error response.

func (p *process) reset(c *command) error {
	seed := p.seed
	if len(bytes.TrimSpace(c.body)) > 0 {
		seed = c.body
	}
	next, err := p.load(seed)
	if err != nil {
		return statusError{err, http.StatusBadRequest}
	}
	p.replace(next)
	return c.done()
}

// adding returns the handler of a route that seeds one resource.
func adding[T any](add func(*ptaastest.Org, T) *T) func(*command) error {
	return func(c *command) error {
		var given T
		if err := c.read(&given); err != nil {
			return err
		}
		return c.respond(http.StatusCreated, add(c.org, given))
	}
}

func addComment(c *command) error {
	return adding(func(org *ptaastest.Org, comment ptaas.Comment) *ptaas.Comment { return org.AddComment(c.id, comment) })(c)
}

// updating returns the handler of a route that changes the given fields of a finding.
func updating[T any](update func(org *ptaastest.Org, id string, edit func(*T))) func(*command) error {
	return func(c *command) error {
		if err := c.read(new(T)); err != nil {
			return err
		}
		update(c.org, c.id, func(f *T) { _ = c.read(f) }) // The same body was decoded without error above.
		return c.done()
	}
}

func deleteFinding(c *command) error {
	c.org.DeleteFinding(c.id)
	return c.done()
}

func carryOver(c *command) error {
	var body struct {
		PentestID string `json:"pentest_id"`
	}
	if err := c.read(&body); err != nil {
		return err
	}
	if body.PentestID == "" {
		return errors.New("pentest_id is required")
	}
	return c.respond(http.StatusCreated, c.org.CarryOver(c.id, body.PentestID))
}

func setPentestState(c *command) error {
	var body struct {
		State ptaas.PentestState `json:"state"`
	}
	if err := c.read(&body); err != nil {
		return err
	}
	c.org.SetPentestState(c.id, body.State)
	return c.done()
}

func finishScan(c *command) error {
	var body struct {
		Findings []ptaas.DASTFinding `json:"findings"`
	}
	if err := c.read(&body); err != nil && len(c.body) > 0 { // With no body, the scan found nothing.
		return err
	}
	c.org.FinishDASTScan(c.id, body.Findings...)
	return c.done()
}

func finishRetest(c *command) error {
	var body struct {
		Fixed *bool `json:"fixed"`
	}
	if err := c.read(&body); err != nil {
		return err
	}
	if body.Fixed == nil {
		return errors.New("fixed is required")
	}
	c.org.FinishDASTRetest(c.id, *body.Fixed)
	return c.done()
}

func emit(c *command) error {
	var e ptaas.Event
	if err := c.read(&e); err != nil {
		return err
	}
	c.org.Emit(e)
	return c.done()
}

func revokeToken(c *command) error {
	var body struct {
		Secret string `json:"secret"`
	}
	if err := c.read(&body); err != nil {
		return err
	}
	c.world.RevokeToken(body.Secret)
	return c.done()
}

func removeOrg(c *command) error {
	c.world.RemoveOrg(c.id)
	return c.done()
}

func (p *process) inject(c *command) error {
	var body struct {
		Route        string            `json:"route"`
		OrgID        string            `json:"org_id"`
		After        int               `json:"after"`
		Times        int               `json:"times"`
		Status       int               `json:"status"`
		Applied      bool              `json:"applied"`
		Body         string            `json:"body"`
		Header       map[string]string `json:"header"`
		DropResponse bool              `json:"drop_response"`
		CutBody      bool              `json:"cut_body"`
		Delay        string            `json:"delay"`
	}
	if err := c.read(&body); err != nil {
		return err
	}
	delay, err := parseDuration("delay", cmp.Or(body.Delay, "0"))
	if err != nil {
		return err
	}
	header := http.Header{}
	for name, value := range body.Header {
		header.Set(name, value)
	}
	remove := c.world.Inject(ptaastest.Fault{
		Route: body.Route, OrgID: body.OrgID, After: body.After, Times: body.Times, Status: body.Status, Applied: body.Applied,
		Body: body.Body, Header: header, DropResponse: body.DropResponse, CutBody: body.CutBody, Delay: delay,
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, remove)
	return c.done()
}

func (p *process) removeFaults(c *command) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, remove := range p.faults {
		remove()
	}
	p.faults = nil
	return c.done()
}

func advance(c *command) error {
	var body struct {
		Duration string `json:"duration"`
	}
	if err := c.read(&body); err != nil {
		return err
	}
	d, err := parseDuration("duration", body.Duration)
	if err != nil {
		return err
	}
	c.world.Advance(d)
	return c.respond(http.StatusOK, map[string]time.Time{"now": c.world.Now()})
}

func parseDuration(field, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf(`%s is %q: want hours, minutes or seconds, such as "48h" or "1.5s"`, field, text)
	}
	return d, nil
}

func (p *process) listRequests(c *command) error {
	p.mu.Lock()
	requests := slices.Clone(p.requests)
	p.mu.Unlock()
	return c.respond(http.StatusOK, requests)
}
