package watch_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
)

// seedTenants makes n organizations, from org0 on. Each has one finding, in a pentest of its own, and the
// service is rate limited.
func (s *service) seedTenants(n int) {
	for i := range n {
		org := fmt.Sprint("org", i)
		s.org(org).pentests = map[string]bool{"pt_" + org: true}
		s.put(org, row{id: org + "-0", pentest: "pt_" + org})
	}
	wait(time.Hour)
	require.NoError(s.t, s.watcher(allKinds...).Sync(s.t.Context()))
	s.told()
	s.limited, s.latency = true, 100*time.Millisecond
	wait(time.Minute)
}

// publish adds a finding to an organization from seedTenants, and sends the event for it.
func (s *service) publish(w *watch.Watcher, org, id string) {
	s.put(org, row{id: id, pentest: "pt_" + org})
	s.send(w, ptaas.EventSubject{ID: id, Associations: ptaas.EventAssociations{PentestID: "pt_" + org}})
}

func (s *service) send(w *watch.Watcher, subject ptaas.EventSubject) {
	require.NoError(s.t, w.Notify(s.t.Context(), &ptaas.Event{Subject: subject}))
}

func (s *service) hasTicket(id string) (has bool) {
	s.locked(func() { has = s.tickets[id] != "" })
	return has
}

// failFor makes one path fail for one organization.
func (s *service) failFor(org, path string, status int) {
	s.locked(func() {
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path == path && r.Header.Get("X-Org-Token") == org {
				return status, ownError
			}
			return 0, ""
		}
	})
}

// reads returns how many reads the rate limit has counted.
func (s *service) reads() (total int) {
	s.locked(func() {
		for _, reads := range s.used {
			total += reads
		}
	})
	return total
}

// timeUntilTicket waits for a finding's ticket, for at most two hours.
func (s *service) timeUntilTicket(id string) time.Duration {
	start := time.Now()
	for !s.hasTicket(id) && time.Since(start) < 2*time.Hour {
		wait(time.Second)
	}
	return time.Since(start)
}

// orgsAskedIn returns the organizations for which requests are made in the next half minute.
func (s *service) orgsAskedIn(f func()) []string {
	asked := map[string]bool{}
	s.locked(func() {
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path != "/orgs" {
				asked[r.Header.Get("X-Org-Token")] = true
			}
			return 0, ""
		}
	})
	f()
	wait(30 * time.Second)
	s.locked(func() { s.fault = nil })
	return slices.Sorted(maps.Keys(asked))
}

var dailyAllKinds = append([]watch.Option{watch.WithInterval(day)}, allKinds...)

func TestAnEventWakesOnlyItsOrganization(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		subject ptaas.EventSubject
		want    []string
	}{
		"by its pentest":       {ptaas.EventSubject{ID: "x", Associations: ptaas.EventAssociations{PentestID: "pt_org1"}}, []string{"org1"}},
		"by its engagement":    {ptaas.EventSubject{ID: "x", Associations: ptaas.EventAssociations{EngagementID: "review"}}, []string{"org0"}},
		"by its target":        {ptaas.EventSubject{ID: "x", Associations: ptaas.EventAssociations{TargetID: "site"}}, []string{"org2"}},
		"that is of a pentest": {ptaas.EventSubject{ID: "pt_org2", Associations: ptaas.EventAssociations{AssetID: "as_1"}}, []string{"org2"}},
		"or all, if unknown":   {ptaas.EventSubject{ID: "x", Associations: ptaas.EventAssociations{PentestID: "pt_new"}}, []string{"org0", "org1", "org2"}},
		"or all, if unnamed":   {ptaas.EventSubject{ID: "x"}, []string{"org0", "org1", "org2"}},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.seedOthers("org0", engagements, "review", 1)
			s.seedOthers("org2", scanner, "site", 1)
			s.seedOthers("org1", scanner, "", 1) // A finding with no parent must not claim the events that name none.
			s.seedTenants(3)
			w := s.run(dailyAllKinds...)
			wait(time.Hour)
			assert.Equal(t, tt.want, s.orgsAskedIn(func() { s.send(w, tt.subject) }))
		})
	}
}

func TestWhatAnEventCosts(t *testing.T) {
	t.Parallel()
	scenario(t, "with 30 organizations", func(t *testing.T, s *service) {
		s.seedTenants(30)
		w := s.run(dailyAllKinds...)
		wait(time.Hour)
		requests := s.requestsOf(func() {
			s.publish(w, "org7", "new")
			wait(10 * time.Minute)
		})
		assert.Equal(t, []string{"added new"}, s.told())
		assert.Len(t, requests, 5)
	})
	scenario(t, "with 500 organizations", func(t *testing.T, s *service) {
		s.seedTenants(500)
		w := s.run(allKinds...)
		wait(45 * time.Minute)
		for i := range 30 {
			id := fmt.Sprint("new", i)
			s.publish(w, fmt.Sprint("org", i*16), id)
			assert.LessOrEqual(t, s.timeUntilTicket(id), 2*time.Second)
			wait(17 * time.Second)
		}
	})
	scenario(t, "while the organization's own pass waits for the pacer", func(t *testing.T, s *service) {
		s.seedTenants(500)
		w := s.run(allKinds...)
		wait(45 * time.Minute)
		var last string
		s.locked(func() {
			s.fault = func(r *http.Request) (int, string) {
				if r.URL.Path == "/findings" {
					last = r.Header.Get("X-Org-Token")
				}
				return 0, ""
			}
		})
		for i := range 10 {
			wait(70 * time.Second)
			var org string
			s.locked(func() { org = last })
			s.publish(w, org, fmt.Sprint("new", i))
			assert.LessOrEqual(t, s.timeUntilTicket(fmt.Sprint("new", i)), 5*time.Second)
		}
	})
	scenario(t, "for a deletion whose audit has many pages", func(t *testing.T, s *service) {
		s.seed("big", 30_000)
		s.seedTenants(100)
		w := s.run(allKinds...)
		wait(40 * time.Minute)
		s.remove("big", "big-5")
		s.send(w, ptaas.EventSubject{ID: "big-5", Associations: ptaas.EventAssociations{PentestID: "pt_1"}})
		wait(70 * time.Second)
		assert.Equal(t, []string{"big-5"}, s.closedTickets())
	})
	scenario(t, "for ten organizations at once", func(t *testing.T, s *service) {
		s.seedTenants(30)
		w := s.run(dailyAllKinds...)
		wait(time.Hour)
		for i := range 10 {
			s.publish(w, fmt.Sprint("org", i), fmt.Sprint("new", i))
		}
		wait(5 * time.Second)
		assert.Len(t, s.told(), 10)
	})
	scenario(t, "for two deletions in a row, with 500 organizations", func(t *testing.T, s *service) {
		s.put("org0", row{id: "a", pentest: "pt_org0"})
		s.put("org0", row{id: "b", pentest: "pt_org0"})
		s.seedTenants(500)
		s.failFor("org0", scanner, http.StatusBadRequest) // Another failure in the same pass makes no difference.
		w := s.run(allKinds...)
		wait(50 * time.Minute)
		for _, id := range []string{"a", "b"} {
			s.remove("org0", id)
			s.send(w, ptaas.EventSubject{ID: id, Associations: ptaas.EventAssociations{PentestID: "pt_org0"}})
			wait(2 * time.Second)
		}
		wait(time.Minute)
		assert.ElementsMatch(t, []string{"a", "b"}, s.closedTickets())
	})
}

func TestAStreamOfEvents(t *testing.T) {
	t.Parallel()
	for name, orgOf := range map[string]func(i int) string{
		"for one organization": func(int) string { return "org0" },
		"for all but one":      func(i int) string { return fmt.Sprint("org", i%29) },
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.seedTenants(30)
			w := s.run(allKinds...)
			wait(10 * time.Minute)
			s.locked(func() { clear(s.used) })
			s.put("org29", row{id: "quiet", pentest: "pt_org29"})
			for i := range 600 {
				s.publish(w, orgOf(i), fmt.Sprint("new", i))
				wait(time.Second)
			}
			assert.True(t, s.hasTicket("quiet"), "an organization with no events still has its passes")
			assert.Less(t, s.reads()/10, 70, "reads a minute")
			wait(6 * time.Minute)
			assert.Len(t, s.told(), 601)
		})
	}
	scenario(t, "that change nothing, for organizations with long lists", func(t *testing.T, s *service) {
		for i := range 5 {
			s.seedOthers(fmt.Sprint("org", i), scanner, fmt.Sprint("site", i), 200)
		}
		s.seedTenants(30)
		w := s.run(allKinds...)
		wait(10 * time.Minute)
		s.locked(func() {
			s.pageSize = 1
			clear(s.used)
		})
		for i := range 1800 {
			s.send(w, ptaas.EventSubject{ID: fmt.Sprint("pt_org", i%5)})
			if i == 1200 {
				s.put("org29", row{id: "quiet", pentest: "pt_org29"})
			}
			wait(time.Second)
		}
		assert.True(t, s.hasTicket("quiet"))
		assert.Less(t, s.reads()/30, 70, "reads a minute")
	})
	scenario(t, "does not hold up the event of another organization", func(t *testing.T, s *service) {
		s.seedTenants(30)
		w := s.run(dailyAllKinds...)
		wait(10 * time.Minute)
		for i := range 120 {
			s.publish(w, "org0", fmt.Sprint("new", i))
			if i == 90 {
				s.publish(w, "org1", "other")
			}
			wait(time.Second)
		}
		assert.True(t, s.hasTicket("other"))
	})
	scenario(t, "also uses the regular queue once it has a backlog", func(t *testing.T, s *service) {
		s.seedTenants(100)
		w := s.run(dailyAllKinds...)
		wait(10 * time.Minute)
		for i := range 100 {
			s.publish(w, fmt.Sprint("org", i), fmt.Sprint("new", i))
		}
		wait(10 * time.Minute)
		assert.Len(t, s.told(), 100)
	})
}

func TestAnEventIsNotLost(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]time.Duration{"": 0, ", and cannot be listed for a while": 2 * time.Minute} {
		scenario(t, "if the organization's token was replaced"+name, func(t *testing.T, s *service) {
			s.seedOthers("org0", engagements, "review", 3)
			s.seedTenants(1)
			w := s.run(dailyAllKinds...)
			wait(time.Hour)
			outageEnd := time.Now().Add(outage)
			s.locked(func() {
				s.orgs["fresh"] = s.orgs["org0"]
				s.fault = func(r *http.Request) (int, string) {
					if r.URL.Path == "/orgs" && time.Now().Before(outageEnd) {
						return http.StatusInternalServerError, ownError
					} else if r.URL.Path == "/orgs" {
						return http.StatusOK, `{"data":[{"resource":{"id":"org0","token":"fresh"}}]}`
					}
					return map[string]int{"org0": http.StatusForbidden}[r.Header.Get("X-Org-Token")], ownError
				}
			})
			s.remove("org0", "review-1")
			s.send(w, ptaas.EventSubject{ID: "review-1", Associations: ptaas.EventAssociations{EngagementID: "review"}})
			s.publish(w, "org0", "new")
			assert.LessOrEqual(t, s.timeUntilTicket("new"), 5*time.Second+3*outage)
			wait(5 * time.Second)
			assert.Equal(t, []string{"review-1"}, s.closedTickets(), "the old token's 403 hides nothing")
		})
	}
	scenario(t, "if the token may read only the scanner's findings", func(t *testing.T, s *service) {
		s.seedOthers("org0", scanner, "site", 2)
		s.seedTenants(200)
		s.failFor("org0", "/findings", http.StatusForbidden)
		w := s.run(allKinds...)
		wait(40 * time.Minute)
		s.locked(func() {
			s.org("org0").others[scanner] = append(s.org("org0").others[scanner], &row{id: "new", parent: "site", state: "need_fix"})
		})
		s.send(w, ptaas.EventSubject{ID: "new", Associations: ptaas.EventAssociations{TargetID: "site"}})
		assert.LessOrEqual(t, s.timeUntilTicket("new"), 5*time.Second)
	})
	scenario(t, "if the organization was not listed for a while", func(t *testing.T, s *service) {
		s.seedTenants(2)
		w := s.run(dailyAllKinds...)
		wait(time.Hour)
		s.fail("/orgs", http.StatusOK, `{"data":[{"resource":{"id":"org1","token":"org1"}}]}`)
		wait(day)
		s.fail("", 0, "")
		s.publish(w, "org0", "new")
		assert.LessOrEqual(t, s.timeUntilTicket("new"), 5*time.Second)
	})
	scenario(t, "nor sent to the back of the queue, if another replica holds the organization", func(t *testing.T, s *service) {
		s.seedTenants(200)
		w := s.run(allKinds...)
		wait(20 * time.Minute)
		_, unlock, err := s.store.(watch.Locker).Lock(t.Context(), "org0")
		require.NoError(t, err)
		s.publish(w, "org0", "new")
		wait(20 * time.Second)
		unlock()
		assert.LessOrEqual(t, s.timeUntilTicket("new"), 5*time.Second)
	})
}
