// Package ptaas is a client for version 2 of the API of a security-testing (pentest) service. It
// covers organizations, assets, pentests, findings and their comments, engagements, the scanner,
// webhooks and references to tickets.
//
//	client, err := ptaas.NewClient(ptaas.FromEnv())
//	if err != nil {
//		return err
//	}
//	for finding, err := range client.Findings.List(nil).All(ctx) {
//		if err != nil {
//			return err
//		}
//		fmt.Printf("%s %q\n", finding.Severity, finding.Title)
//	}
//
// Package [github.com/ptaas/ptaas/watch] keeps a tracker equal to the service,
// package [github.com/ptaas/ptaas/webhook] receives events, package
// [github.com/ptaas/ptaas/ptaastest] is a fake of the service for tests, and
// package [github.com/ptaas/ptaas/v1] speaks version 1.
//
// # Lists
//
// A List method returns a [Pager], which follows every page. Only comments have no pages, so
// [CommentsService.List] returns a slice. A page that a pager cannot get
// is an error. But it can skip or repeat rows that shift while it reads, with no
// error. To read every finding, or to copy them on a schedule, use
// [FindingsService.Changes].
//
// # Values
//
// Fields are plain values, and null is the zero value. Timestamps are in UTC. Enums
// keep values that they have no constant for. Every resource can be stored with
// encoding/json, under its wire names. JSON fields that this package does not know are
// kept in the resource's Extra field, if its type has one.
//
// If a value cannot be read, only that field is left at zero. The resource is returned with
// its other fields filled, together with a [*DecodeError]. See also [WithDecodeErrorHandler].
//
// # Errors and retries
//
// A response other than 2xx is an [*APIError], which matches sentinels such as
// [ErrNotFound] under errors.Is. Network errors, 5xx responses and bodies cut short
// are retried with jittered backoff; see [RetryPolicy]. A client's calls share the
// rate limit and wait their turn, so make one client for all your goroutines.
// Redirects are errors, so no token goes to another origin.
//
// One call creates at most once, as long as the service honours idempotency keys.
// Each POST, PUT and PATCH carries one key on all its attempts, and no attempt is made
// once the service might have forgotten that key. A POST is not resent after a 500, a 504
// or a timeout. If a write fails after an attempt that may have arrived, the error
// matches [ErrMaybeApplied]; test for that first. After any other error, the call
// has changed nothing.
//
// # Sources
//
// This package has not been tried against a live service. It follows "the specification", a description
// of the API that covers organizations, assets, pentests, reading findings, webhooks and version 1.
//
// The rest comes from later documentation, and a deployment may lack it: tickets, engagements, the
// scanner, comments, a finding's CVEs and changes of its state, and the newer values of enums. The
// command ptaas-check, in this module, shows which lists your account has.
package ptaas
