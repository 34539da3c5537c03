// Package ptaas is a client for version 2 of the API of a security-testing (pentest) service.
//
// # Getting started
//
// Create a client with [NewClient], and range over the findings. Each [Finding] is a vulnerability that was reported in
// a pentest.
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
// [FromEnv] reads these environment variables, and a few more for the EU region and for version 1 of the API:
//
//	PTAAS_API_TOKEN  your API token, from your profile in the web application
//	PTAAS_BASE_URL   the service's address
//	PTAAS_VENDOR     the vendor's name in the media type, application/vnd.<vendor>.v2+json
//	PTAAS_ORG_TOKEN  the token of the organization to work in
//
// There are two tokens because a user can belong to several organizations. The API token identifies you. The
// organization token selects whose data a call works on, and nearly every call needs it. You get it from the API
// itself: [OrgsService.List] returns your organizations with their tokens, and [Client.ForOrg] returns a client for one
// of them. You can also run "ptaas-check -env", a command in this module, which prints the line that sets
// PTAAS_ORG_TOKEN.
//
// The calls are grouped into services, which are the fields of a [Client]:
//
//   - [FindingsService] reads pentest findings and changes their states. [CommentsService] manages their comments, and
//     [TicketsService] links findings to tickets in your issue tracker.
//   - [AssetsService] manages the systems to be tested, and [PentestsService] manages their pentests.
//   - [EngagementsService] and [EngagementFindingsService] are for code reviews and risk assessments.
//   - [DASTTargetsService], [DASTScansService] and [DASTFindingsService] are for the automated scanner (dynamic
//     application security testing, or DAST).
//   - [WebhooksService] subscribes to events, and [OrgsService] lists organizations.
//
// The module has other packages too:
//
//   - [github.com/ptaas/ptaas/watch] calls your code when findings change.
//   - [github.com/ptaas/ptaas/webhook] receives webhook events.
//   - [github.com/ptaas/ptaas/ptaastest] is a fake of the service for your tests.
//   - [github.com/ptaas/ptaas/v1] is a client for version 1 of the API.
//
// # Lists
//
// A List method returns a [Pager]. Range over [Pager.All] to get each item once. All is designed for lists that change
// while you read them, and its documentation gives the limits. If a page cannot be read, you get an error instead of a
// shorter list. If a list is empty because of a mistyped ID or enum value in a filter, you get an error too. To keep
// your own copy of the findings up to date, use [FindingsService.Changes].
//
// Comments are not paginated, so [CommentsService.List] returns a slice.
//
// # Values
//
// The fields of a resource are plain values, not pointers, and a JSON null becomes the zero value. Timestamps are in
// UTC. An enum field keeps whatever value the service sent, even if this package has no constant for it. You can store
// any resource with encoding/json, which uses the API's field names. JSON fields that this package does not know are
// kept in the resource's Extra field, if its type has one.
//
// If one field of a response cannot be decoded, only that field is left at its zero value. The call returns the rest of
// the resource together with a [*DecodeError]. See also [WithDecodeErrorHandler].
//
// Some fields are sensitive, such as organization tokens and signed download URLs. Read [Secret] before you print or
// log a resource.
//
// # Errors and retries
//
// A response with a status other than 2xx is returned as an [*APIError]. Use errors.Is to compare it with sentinels
// such as [ErrNotFound]. If a call is not sent because an argument, an option or a setting is invalid, the error
// matches [ErrInvalid], and retrying will not help.
//
// Network errors, 5xx responses and truncated bodies are retried with jittered backoff; see [RetryPolicy]. The calls of
// one client queue up to stay within the rate limit, so share one client among all your goroutines. A redirect is
// returned as an error instead of being followed, so that no token is sent to another origin. (GOOS=js is an exception;
// see [WithHTTPClient].)
//
// # Retrying writes
//
// If a write fails after an attempt that may have reached the service, the error matches [ErrMaybeApplied]. Check for
// that first, because the same error also matches its cause. After any other error, the call has changed nothing.
//
// The client does not resend a create or an update while the service may still be working on the first attempt. The
// create could be applied twice, and the update could land after your next write and undo it. So neither is resent
// after a timeout, after a 504, 520 or 524, or after a 502 or a dropped connection that followed more than five seconds
// of silence. The call fails with ErrMaybeApplied instead. A delete is resent in all these cases, because a delete that
// lands late finds nothing left to delete.
//
// One call creates at most one object, as long as the service honours idempotency keys. A POST sends the same key on
// every attempt, and the client stops retrying before the service can forget that key. A POST is not resent after a 500
// either, because a service that crashed may have lost the key.
//
// An update is resent after the other transient failures, such as a 500, a 503 or a connection that drops quickly. It
// can then be applied twice, and cause two webhook events. If the service rejects the resend with 409 because it has
// already seen the key, the client tries again with a new key, unless you set the key with [WithIdempotencyKey].
//
// # Sources
//
// This package follows "the specification", a description of the API that covers organizations, assets, pentests,
// reading findings, webhooks and version 1.
//
// Everything else is based on the vendor's documentation, and your deployment of the service may not support it:
// tickets, engagements, the scanner, comments, a finding's CVEs, changing a finding's state, and the newer enum values.
// Run the ptaas-check command in this module to see which lists your account can read.
package ptaas
