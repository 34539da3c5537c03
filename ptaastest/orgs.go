package ptaastest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/misuse"
	v1 "github.com/ptaas/ptaas/v1"
)

// Org is an organization in the fake. It cannot see another organization's objects.
//
// The Add methods and SetReport seed it with data. They keep the values that you pass, including ids and times, and
// fill in defaults for the rest. They send no events, except for AddComment.
//
// Methods such as SetFindingState and CarryOver simulate what pentesters do, and send the matching events. They make
// the first attempt at each webhook delivery before they return, unless you use [WithBackgroundDeliveries].
type Org struct {
	record
	s         *Server
	id, name  string
	isRemoved bool
}

// AddOrg adds an organization that the user belongs to.
func (s *Server) AddOrg(name string) (org *Org) {
	s.update(func() { org = s.addOrg(name) })
	return org
}

func (s *Server) addOrg(name string) *Org {
	org := &Org{record: s.ids.newRecord(), s: s, id: s.ids.next("or_"), name: name}
	s.allOrgs = append(s.allOrgs, org)
	s.orgs.add(org)
	return org
}

// RemoveOrg removes the user from the organization that has the given id (see [Org.OrgID]). The organization is no
// longer listed, and requests for its data get a 403. The fake keeps that data, and you can still read and change it
// through [Org.Inspect].
func (s *Server) RemoveOrg(id string) {
	s.test.Helper()
	s.do("RemoveOrg", func() error {
		org, err := s.orgByID(id)
		if err == nil && !org.isRemoved {
			org.isRemoved = true
			s.orgs.remove(org)
		}
		return err
	})
}

func (s *Server) orgByID(id string) (*Org, error) {
	for _, org := range s.allOrgs {
		if org.id == id {
			return org, nil
		}
	}
	return nil, misuse.UnknownIDError{Noun: "organization", ID: id}
}

// OrgID returns the organization's id in version 2.
func (o *Org) OrgID() string { return o.id }

// OrgToken returns the organization's X-Org-Token in version 2.
func (o *Org) OrgToken() string { return o.token(2) }

// V1OrgToken returns the organization's X-Org-Token in version 1.
func (o *Org) V1OrgToken() string { return o.token(1) }

// token returns the organization's token for an API version. It looks partly masked, like the tokens in the published
// samples.
func (o *Org) token(version int) string {
	text := opaque(fmt.Sprint(o.id, version))
	return text[:6] + strings.Repeat("*", 9) + text[6:11]
}

func (s *Server) orgByToken(version int, token string) *Org {
	for _, org := range s.allOrgs {
		if org.token(version) == token {
			return org
		}
	}
	return nil
}

// Client returns a client for the organization. The client opens no socket, and retries without really waiting. Your
// options are applied after the fake's own options, so they override them.
func (o *Org) Client(opts ...ptaas.Option) *ptaas.Client {
	o.s.test.Helper()
	client, err := ptaas.NewClient(o.s.clientOptions(o.OrgToken(), opts)...)
	o.s.do("Client", func() error { return err })
	return client
}

// Inspect returns a client that a test can use to read or change the fake's state without disturbing the code under
// test. Its requests bypass every [Fault] and the rate limit, don't appear in [Server.Requests], and don't change the
// request ids that other requests get.
//
// The client keeps working after [Server.RevokeToken]. After [Server.RemoveOrg] it can still read and change the
// organization's data, but the organization itself is missing from the list of organizations, as it is for any client.
// So Orgs.List omits it, and Orgs.Find does not find it.
func (o *Org) Inspect() *ptaas.Client {
	o.s.test.Helper()
	return o.Client(
		ptaas.WithHTTPClient(&http.Client{Transport: inspector{o.s}}),
		ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1}), // A backoff would count in Server.Waited.
	)
}

// V1Client is like [Org.Client], but for version 1 of the API, which returns the same objects with different ids.
func (o *Org) V1Client(opts ...ptaas.Option) *v1.Client {
	o.s.test.Helper()
	client, err := v1.NewClient(o.s.clientOptions(o.V1OrgToken(), opts)...)
	o.s.do("V1Client", func() error { return err })
	return client
}

type orgJSON struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Token string `json:"token"`
}

func listOrgs(c *call) *reply {
	return newListing[*Org](c, 10).page(&c.s.orgs, func(o *Org) itemJSON {
		id := o.id
		if c.version == 1 {
			id = o.v1ID("or_")
		}
		return item(orgJSON{id, o.name, o.token(c.version)}, webURL(c.base, "", o.id))
	})
}
