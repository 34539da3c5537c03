package ptaastest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/misuse"
	v1 "github.com/ptaas/ptaas/v1"
)

// Org is an organization in a fake. It cannot see the objects of another.
//
// Its Add methods and SetReport seed it: they keep what is given, ids and times too, fill
// in what is left out, and send no events, except for AddComment. The other methods do what pentesters do, and
// make the first attempt at each delivery before they return.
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

// RemoveOrg takes an organization away from the user. It is no longer listed, and requests with its token get 403.
// It keeps its data, and [Org.Inspect] keeps working. See [Org.OrgID].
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

// token looks partly masked, as those in the published samples do.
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

// Client returns a client for the organization. It needs no socket, and retries with no
// real wait. The options come after the fake's own, and win.
func (o *Org) Client(opts ...ptaas.Option) *ptaas.Client {
	o.s.test.Helper()
	client, err := ptaas.NewClient(o.s.clientOptions(o.OrgToken(), opts)...)
	o.s.do("Client", func() error { return err })
	return client
}

// Inspect returns a client with which a test looks at the fake's state, or changes it. Its requests
// meet no [Fault] and no lost access, use none of the rate limit, are not in [Server.Requests], and change the id of no
// other request.
func (o *Org) Inspect() *ptaas.Client {
	o.s.test.Helper()
	return o.Client(
		ptaas.WithHTTPClient(&http.Client{Transport: inspector{o.s}}),
		ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1}), // A backoff would count in Server.Waited.
	)
}

// V1Client is [Org.Client] for version 1, which shows the same objects under other ids.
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
