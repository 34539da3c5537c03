// Package ptaas is a client for version 2 of the API of a security-testing (pentest) service.
//
// # Getting started
//
// Make a client with [NewClient], and range over the findings. Each [Finding] is a vulnerability
// that a pentest has reported.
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
// [FromEnv] reads these variables, and a few more for the EU and for version 1:
//
//	PTAAS_API_TOKEN  your API token, from your profile in the web application
//	PTAAS_BASE_URL   the service's address
//	PTAAS_VENDOR     the vendor's name in the media type, application/vnd.<vendor>.v2+json
//	PTAAS_ORG_TOKEN  the token of the organization to work in
//
// The API token says who you are. An organization's token says whose data a call is about, and
// nearly every call needs one. It comes from the API itself: [OrgsService.List] returns your
// organizations with their tokens, and [Client.ForOrg] gives a client for one of them. The command
// "ptaas-check -env", in this module, prints the line that sets the variable.
//
// The calls are grouped in services, which are the fields of a [Client]:
//
//   - [FindingsService] reads the findings of pentests, and changes their states. [CommentsService]
//     has their comments, and [TicketsService] links findings to your tracker.
//   - [AssetsService] manages the systems to be tested, and [PentestsService] their pentests.
//   - [EngagementsService] and [EngagementFindingsService] are for code reviews and risk assessments.
//   - [DASTTargetsService], [DASTScansService] and [DASTFindingsService] are for the scanner.
//   - [WebhooksService] subscribes to events, and [OrgsService] lists organizations.
//
// Package [github.com/ptaas/ptaas/watch] delivers every change to a finding,
// package [github.com/ptaas/ptaas/webhook] receives events, package
// [github.com/ptaas/ptaas/ptaastest] is a fake of the service for tests, and
// package [github.com/ptaas/ptaas/v1] speaks version 1.
//
// # Lists
//
// A List method returns a [Pager]. [Pager.All] yields every item once, also if the list changes while
// it is read. A page that cannot be read is an error, and so is a mistyped id or enum value in a filter.
// To copy findings on a schedule, use [FindingsService.Changes].
//
// Comments have no pages, so [CommentsService.List] returns a slice.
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
// A POST carries one key on all its attempts, and no attempt is made once the service
// might have forgotten that key. It is not resent after a 500, a 504 or a timeout.
//
// An update whose response was lost is sent again, and can be applied twice, with two events. It
// gets a new key if the service knows the old one, unless the first attempt may still be running.
//
// If a write fails after an attempt that may have arrived, the error matches
// [ErrMaybeApplied]; test for that first. After any other error, the call has changed nothing.
//
// # Sources
//
// This package follows "the specification", a description of the API that covers organizations, assets,
// pentests, reading findings, webhooks and version 1.
//
// The rest comes from the vendor's documentation, and a deployment may lack it: tickets, engagements, the
// scanner, comments, a finding's CVEs and changes of its state, and the newer values of enums. The
// command ptaas-check, in this module, shows which lists your account has.
package ptaas
