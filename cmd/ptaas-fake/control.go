package main

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/misuse"
	"github.com/ptaas/ptaas/ptaastest"
)

// The limits on the body of a control request.
const maxControlBytes, maxControlValues = 32 << 20, 1_000_000

func (p *process) controlRoutes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*command) error{
		"POST /_fake/reset":                            p.reset,
		"POST /_fake/findings":                         adding((*ptaastest.Org).AddFinding),
		"PATCH /_fake/findings/{id}":                   updating((*ptaastest.Org).UpdateFinding),
		"DELETE /_fake/findings/{id}":                  deleteFinding,
		"POST /_fake/findings/{id}/carry-over":         carryOver,
		"PATCH /_fake/pentests/{id}":                   setPentestState,
		"POST /_fake/findings/{id}/comments":           addComment,
		"POST /_fake/engagement_findings":              adding((*ptaastest.Org).AddEngagementFinding),
		"PATCH /_fake/engagement_findings/{id}":        updating((*ptaastest.Org).UpdateEngagementFinding),
		"POST /_fake/dast/targets":                     adding((*ptaastest.Org).AddDASTTarget),
		"POST /_fake/dast/findings":                    adding((*ptaastest.Org).AddDASTFinding),
		"PATCH /_fake/dast/findings/{id}":              updating((*ptaastest.Org).UpdateDASTFinding),
		"POST /_fake/dast/scans/{id}/finish":           finishScan,
		"POST /_fake/dast/findings/{id}/finish-retest": finishRetest,
		"POST /_fake/events":                           emit,
		"POST /_fake/tokens/revoke":                    revokeToken,
		"DELETE /_fake/orgs/{id}":                      removeOrg,
		"POST /_fake/faults":                           p.inject,
		"DELETE /_fake/faults":                         p.removeFaults,
		"POST /_fake/advance":                          advance,
		"GET /_fake/requests":                          p.listRequests,
		"/_fake/":                                      noSuchRoute,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c := &command{w: w, id: r.PathValue("id"), world: p.current()}
			if err := c.run(r, p.token, handle); err != nil {
				c.fail(err)
			}
		})
	}
	mux.HandleFunc("GET /_fake/health", func(w http.ResponseWriter, _ *http.Request) { // It needs no token.
		_ = (&command{w: w}).respond(http.StatusOK, map[string]string{"status": "ok"})
	})
	return mux
}

func noSuchRoute(*command) error {
	return statusError{errors.New("no control route has that method and path"), http.StatusNotFound}
}

// command is one control request.
type command struct {
	w     http.ResponseWriter
	id    string // the {id} in the path
	body  []byte
	world *world
	org   *ptaastest.Org
}

// statusError is an error with the HTTP status to respond with. Any other error means that a value in the body is
// invalid, and gets a 422.
type statusError struct {
	error
	status int
}

var (
	errWrongToken    = errors.New(`the Authorization header must be "Bearer" and the API token that was printed`)
	errWrongOrgToken = errors.New("X-Org-Token does not match any organization")
	errBodyTooLarge  = errors.New("the body is incomplete or too large: the limits are 32 MiB and 1,000,000 JSON values")
)

func (c *command) run(r *http.Request, token string, handle func(*command) error) error {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || given != token {
		return statusError{errWrongToken, http.StatusUnauthorized}
	}
	c.org = c.world.orgByToken(r.Header.Get("X-Org-Token"))
	if c.org == nil {
		return statusError{errWrongOrgToken, http.StatusUnauthorized}
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, r.Body, maxControlBytes))
	if err != nil || decode.HasMoreValuesThan(body, maxControlValues) {
		return statusError{errBodyTooLarge, http.StatusRequestEntityTooLarge}
	}
	c.body = bytes.TrimPrefix(body, []byte("\ufeff"))

	misuseErr := catch(func() { err = handle(c) })
	if misuseErr == nil {
		return err
	}
	unknown, ok := errors.AsType[misuse.UnknownIDError](misuseErr)
	// Only an unknown id in the path is a 404. An unknown id in the body is a 422.
	if ok && c.id != "" && unknown.ID == c.id {
		return statusError{misuseErr, http.StatusNotFound}
	}
	return misuseErr
}

// orgByToken returns the organization that has the token, or nil if there is none. An empty token selects the first
// organization.
func (w *world) orgByToken(token string) *ptaastest.Org {
	for _, org := range w.orgs {
		if token == "" || token == org.OrgToken() || token == org.V1OrgToken() {
			return org
		}
	}
	return nil
}

// read decodes the body, which must be a JSON object. Unknown fields are rejected.
func (c *command) read(into any) error {
	err := json.Unmarshal(c.body, into, json.RejectUnknownMembers(true))
	if err != nil {
		return statusError{locate(c.body, err), http.StatusBadRequest}
	}
	if jsontext.Value(c.body).Kind() != '{' {
		return statusError{errors.New("the body is not a JSON object"), http.StatusBadRequest}
	}
	return nil
}

func (c *command) respond(status int, body any) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	// An error here means that the client has disconnected.
	_ = json.MarshalWrite(c.w, body, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	return nil
}

func (c *command) done() error {
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *command) fail(err error) {
	r, _ := errors.AsType[statusError](err)
	status := cmp.Or(r.status, http.StatusUnprocessableEntity)
	_ = c.respond(status, map[string]map[string]string{"error": {"message": err.Error()}})
}
