// Package ptaas is a client for version 2 of a security-testing (pentest) service's
// API: organizations, assets, pentests, findings, webhooks, engagements and
// references to tickets.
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
// [github.com/ptaas/ptaas/ptaastest] fakes the whole service for tests, and
// package [github.com/ptaas/ptaas/v1] speaks version 1.
//
// # Lists
//
// A List method returns a [Pager], which follows every page. A loop ends either at
// the end of the list or with an error. To copy findings on a schedule, use
// [FindingsService.Changes]: a filter on updated_at misses findings that change
// during the scan.
//
// # Values
//
// Fields are plain values, and null is the zero value. Timestamps are in UTC. Enums
// keep values that they have no constant for. Every resource can be stored with
// encoding/json, under its wire names. Members that this package does not know are
// in the resource's Extra field.
//
// A value that cannot be read costs one field. The resource comes with its other
// fields filled, beside a [*DecodeError].
//
// # Errors and retries
//
// An answer other than 2xx is an [*APIError], which matches sentinels such as
// [ErrNotFound] under errors.Is. Network errors, 5xx answers and bodies cut short
// are retried with jittered backoff, and rate limits are waited out; see
// [RetryPolicy]. Redirects are errors, so no token goes to another origin.
//
// One call creates at most once, as long as the service honours idempotency keys.
// Each POST, PUT and PATCH carries one key on all its attempts, and none is made
// once the service might forget that key. A POST is not resent after a 500, a 504
// or a timeout. If a write fails after an attempt that may have arrived, the error
// matches [ErrMaybeApplied]; test for that first. After any other error, the call
// has changed nothing.
package ptaas
