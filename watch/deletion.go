package watch

// This file has the one rule for a deletion:
//
//  1. Only a complete list makes a finding missing.
//  2. A 404 for a finding that is not missing only asks for an audit.
//  3. A missing finding is deleted if its own GET gives the service's 404, and it is not hidden.
//
// A gateway that has lost its route can give 404 to any request. It cannot give a complete list that
// lacks a finding which the user can see, so it cannot close the ticket of one.

// evidence is what is known of a finding whose own GET gave 403, or the service's 404.
type evidence struct {
	presence  presence
	forbidden bool // the GET gave 403
	// pentestBegun is true if it has a pentest, unless a list has shown that as a draft. Only a draft can
	// be deleted, so if any other pentest is no longer listed, the user has lost access to it.
	pentestBegun bool
	pentests     listing
}

// hasBegunPentest returns [evidence.pentestBegun] for a finding.
func (r record) hasBegunPentest() bool { return r.Pentest != "" && !r.PentestDraft }

// listing is what a fresh list says of a finding's pentest.
type listing int

const (
	listFailed listing = iota
	listHasIt
	listLacksIt
)

type verdict int

const (
	verdictWait verdict = iota
	verdictHide
	verdictDelete
)

// needsPentests reports whether the verdict depends on the list of pentests.
func (e evidence) needsPentests() bool {
	return judge(e.with(listHasIt)) != judge(e.with(listLacksIt))
}

func (e evidence) with(pentests listing) evidence {
	e.pentests = pentests
	return e
}

func judge(e evidence) verdict {
	switch {
	case e.forbidden, e.presence == hidden:
		return verdictHide
	case e.presence == present:
		return verdictWait
	case !e.pentestBegun, e.pentests == listHasIt:
		return verdictDelete
	case e.pentests == listLacksIt:
		return verdictHide
	default:
		return verdictWait
	}
}
