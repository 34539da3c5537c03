package watch_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

// In this sweep, the user loses access to a live pentest before each request in turn.
func TestLostAccessClosesNoTicket(t *testing.T) {
	t.Parallel()
	story := func(t *testing.T, s *service, loseAt, pentestsStatus int) (requests int) {
		t.Helper()
		ids := s.seed("a", 10)
		s.put("a", row{id: "kept", pentest: "pt_2"}, row{id: "deleted", pentest: "pt_2"})
		wait(time.Hour)
		s.fault = func(r *http.Request) (int, string) {
			requests++
			if requests == loseAt {
				delete(s.org("a").pentests, "pt_1")
			}
			if r.URL.Path == "/pentests" {
				return pentestsStatus, ownError
			}
			return 0, ""
		}
		w := s.watcher()
		_ = w.Sync(t.Context())
		s.remove("a", "deleted")
		for _, pause := range []time.Duration{time.Minute, day, 0} {
			_ = s.notify(w, ids[0], "deleted").Sync(t.Context())
			wait(pause)
		}
		require.Subset(t, []string{"deleted"}, s.closed)

		s.fault = nil
		wait(day)
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, []string{"deleted"}, s.closed)
		return requests
	}
	for _, status := range []int{0, http.StatusForbidden, http.StatusServiceUnavailable} {
		const length = 65
		scenario(t, fmt.Sprint("status ", status, ", never lost"), func(t *testing.T, s *service) {
			assert.Less(t, story(t, s, 0, status), length, "the sweep covers every request")
		})
		for nth := 1; nth <= length; nth++ {
			scenario(t, fmt.Sprint("status ", status, ", lost at ", nth), func(t *testing.T, s *service) { story(t, s, nth, status) })
		}
	}
}

func TestAPentestThatIsNoLongerListed(t *testing.T) {
	t.Parallel()
	scenario(t, "hides its findings, also if it was last seen as a draft", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.fail("/pentests", 200, wiretest.PageOf("", `{"id":"pt_1","state":"new"}`))
		s.sync()
		s.fail("", 0, "")
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		w := s.watcher()
		require.NoError(t, w.Sync(t.Context()))
		assert.Empty(t, s.told())
		assert.Equal(t, 1, w.Status().Orgs[0].Hidden)
	})
	scenario(t, "cannot be judged by a token that may not list pentests, which is unhealthy", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.fail("/pentests", 403, ownError)
		w := s.run()
		wait(2 * time.Hour)
		require.NoError(t, w.CheckHealth(time.Hour))
		s.remove("a", "a-0")
		s.notify(w, "a-0")
		wait(2 * time.Hour)
		require.ErrorIs(t, w.CheckHealth(time.Hour), ptaas.ErrForbidden)
		assert.Empty(t, s.closedTickets())
	})
}

func TestAHiddenScannerFindingIsAskedForOnceADay(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(s *service, ids []string) (auditStatus int){
		"while all is well": func(*service, []string) int { return 0 },
		"while audits fail": func(*service, []string) int { return http.StatusConflict },
		"while a mass deletion waits": func(s *service, ids []string) int {
			s.remove("a", ids...)
			return 0
		},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			ids := s.seed("a", 30)
			s.seedOthers("a", scanner, "d", 1)
			require.NoError(t, s.watcher(watch.WithDASTFindings()).Sync(t.Context()))
			auditStatus := trouble(s, ids)
			s.fault = func(r *http.Request) (int, string) {
				if r.URL.Path == scanner+"/d-0" {
					return http.StatusForbidden, ownError
				}
				if isAudit(r) {
					return auditStatus, ""
				}
				return 0, ""
			}
			wait(day)
			s.remove("a", "d-0")

			var askedAt []int
			for hour := range 50 {
				if s.timesAsked(scanner+"/d-0", func() { _ = s.watcher(watch.WithDASTFindings()).Sync(t.Context()) }) > 0 {
					askedAt = append(askedAt, hour)
				}
				wait(time.Hour)
			}
			assert.Equal(t, []int{0, 22, 44}, askedAt, "Sync takes 90% of a day for a day")
		})
	}
}

func TestAFindingWithNoKnownParent(t *testing.T) {
	t.Parallel()
	for name, stored := range map[string]string{
		"of a pentest":                   `{"ok":true,"led":true}`,
		"of an engagement":               `{"source":1,"ok":true,"led":true}`,
		"of the scanner":                 `{"source":2,"ok":true,"led":true}`,
		"of a pentest, hidden earlier":   `{"ok":true,"led":true,"hidden":true,"not_forbidden":true}`,
		"of the scanner, hidden earlier": `{"source":2,"ok":true,"hidden":true,"not_forbidden":true,"hidden_at":"2000-01-01T00:00:00Z"}`,
	} {
		// syncWith makes the next day's pass, after n such records have appeared beside 30 other findings.
		syncWith := func(s *service, n int) error {
			s.seed("a", 30)
			s.seedOthers("a", engagements, "e", 30)
			s.seedOthers("a", scanner, "d", 30)
			require.NoError(s.t, s.watcher(allKinds...).Sync(s.t.Context()))
			for i := range n {
				require.NoError(s.t, s.store.Save(s.t.Context(), "a", map[string]string{fmt.Sprint("f/old-", i): stored}))
			}
			wait(day)
			return s.watcher(allKinds...).Sync(s.t.Context())
		}
		scenario(t, name+" is deleted", func(t *testing.T, s *service) {
			require.NoError(t, syncWith(s, 25))
			assert.Len(t, s.closed, 25)
		})
		scenario(t, name+" is not deleted by a 403", func(t *testing.T, s *service) {
			s.fail("/old-0", 403, ownError)
			require.NoError(t, syncWith(s, 1))
			assert.Empty(t, s.closed)
		})
		scenario(t, name+" is not deleted if the user has lost the list of parents", func(t *testing.T, s *service) {
			s.fault = func(r *http.Request) (int, string) {
				return map[string]int{"/pentests": 403, "/engagements": 403, "/dast/targets": 403}[r.URL.Path], ownError
			}
			_ = syncWith(s, 15) // There is no error if the findings are hidden already.
			assert.Empty(t, s.closed)
		})
		scenario(t, name+" counts toward a mass deletion", func(t *testing.T, s *service) {
			require.ErrorIs(t, syncWith(s, 32), watch.ErrMassDeletion)
			assert.Empty(t, s.closed)
		})
	}
	scenario(t, "because the service sent none, is deleted", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "", 2)
		require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
		s.remove("a", "-0")
		require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
		assert.Equal(t, []string{"-0"}, s.closed)
	})
}

func TestNoTicketClosesWithoutProof(t *testing.T) {
	t.Parallel()
	// settle makes passes for three days, each in a new watcher, and returns the last.
	settle := func(t *testing.T, s *service) (w *watch.Watcher) {
		for range 3 {
			w = s.watcher(allKinds...)
			require.NoError(t, w.Sync(t.Context()))
			wait(day)
		}
		return w
	}
	carryOverOutOfSight := func(t *testing.T, s *service) {
		s.put("a", row{id: "first"})
		s.sync()
		s.put("a", row{id: "first", state: "carried_over", successor: "copy"}, row{id: "copy", pentest: "pt_secret", predecessor: "first"})
		assert.Equal(t, 1, settle(t, s).Status().Orgs[0].Hidden)
		assert.Equal(t, map[string]string{"first": "first"}, s.tickets)
		assert.Empty(t, s.closed)
	}
	scenario(t, "a copy that is never read, until it is", func(t *testing.T, s *service) {
		carryOverOutOfSight(t, s)
		s.org("a").pentests["pt_secret"] = true
		settle(t, s)
		assert.Equal(t, map[string]string{"first": "copy"}, s.tickets)
		s.remove("a", "copy")
		settle(t, s)
		assert.Equal(t, []string{"first"}, s.closed, "it was read, and then deleted")
	})
	scenario(t, "a copy that is never read, and whose original is deleted", func(t *testing.T, s *service) {
		carryOverOutOfSight(t, s)
		s.remove("a", "first")
		settle(t, s)
		assert.Empty(t, s.closed)
	})
	scenario(t, "a copy that is never read, and whose carry-over is undone", func(t *testing.T, s *service) {
		carryOverOutOfSight(t, s)
		s.put("a", row{id: "first", successor: "copy"})
		s.told()
		assert.Zero(t, settle(t, s).Status().Orgs[0].Hidden)
		assert.Equal(t, []string{"updated first"}, s.told(), "it leads its chain again")
		s.remove("a", "first")
		settle(t, s)
		assert.Equal(t, []string{"first"}, s.closed)
	})
	scenario(t, "a copy that is never read, and is carried over itself", func(t *testing.T, s *service) {
		carryOverOutOfSight(t, s)
		s.remove("a", "first")
		s.put("a", row{id: "third", pentest: "pt_2", predecessor: "copy"})
		assert.Zero(t, settle(t, s).Status().Orgs[0].Hidden)
		assert.Equal(t, map[string]string{"first": "third"}, s.tickets)
		s.remove("a", "third")
		settle(t, s)
		assert.Equal(t, []string{"first"}, s.closed)
	})
	scenario(t, "a copy that is never read, and whose whole chain is undone", func(t *testing.T, s *service) {
		s.put("a", row{id: "first", state: "carried_over"}, row{id: "second", pentest: "pt_2", predecessor: "first"}, row{id: "third", predecessor: "second"})
		s.put("a", row{id: "second", state: "carried_over", predecessor: "first"})
		s.sync()
		s.put("a", row{id: "third", state: "carried_over", predecessor: "second", successor: "copy"})
		settle(t, s)
		s.remove("a", "third")
		s.put("a", row{id: "second", predecessor: "first"})
		w := settle(t, s)
		assert.Equal(t, map[string]string{"first": "second"}, s.tickets)
		writes := s.acceptWrites(204)
		require.NoError(t, w.SetState(t.Context(), "a", "first", "check_fix"))
		assert.Equal(t, []string{`PATCH /findings/second {"state":"check_fix"}`}, *writes)
	})
	scenario(t, "a deleted copy whose original has a new one that is never read", func(t *testing.T, s *service) {
		s.put("a", row{id: "first", state: "carried_over", successor: "copy"}, row{id: "copy", pentest: "pt_2", predecessor: "first"})
		s.sync()
		s.remove("a", "copy")
		s.put("a", row{id: "first", state: "carried_over", successor: "secret"})
		wait(day)
		settle(t, s)
		assert.Empty(t, s.closed)
	})
	scenario(t, "a finding that is carried over and names no copy", func(t *testing.T, s *service) {
		s.put("a", row{id: "first"})
		s.sync()
		s.put("a", row{id: "first", state: "carried_over"})
		w := settle(t, s)
		assert.Empty(t, s.closed)
		writes := s.acceptWrites(204)
		require.NoError(t, w.SetState(t.Context(), "a", "first", "check_fix"))
		assert.Len(t, *writes, 1, "the service decides, and may name a copy by now")
	})
	scenario(t, "a copy that is refused just before its carry-over is seen to be undone", func(t *testing.T, s *service) {
		s.put("a", row{id: "first"})
		wait(time.Hour)
		s.sync()
		require.NoError(t, s.store.Save(t.Context(), "a", map[string]string{
			"f/first": `{"succ":"copy","carried":true,"pentest":"pt_1","ok":true,"led":true,"due":true,"try":1}`,
			"f/copy":  `{"root":"first","pred":"first","due":true}`,
		}))
		s.fail("/findings/copy", 403, ownError)
		assert.Equal(t, 1, settle(t, s).Status().Orgs[0].Findings)
	})
	for _, list := range []string{engagements, scanner} {
		scenario(t, "lost access to one parent of "+list, func(t *testing.T, s *service) {
			s.seedOthers("a", list, "lost", 30)
			s.seedOthers("a", list, "kept", 2)
			settle(t, s)
			s.org("a").lost["lost"] = true
			s.remove("a", "kept-0")
			w := settle(t, s)
			assert.Equal(t, 30, w.Status().Orgs[0].Hidden)
			assert.Equal(t, []string{"kept-0"}, s.closed)
			require.NoError(t, w.Sync(t.Context()))
			assert.Len(t, s.requestsOf(func() { require.NoError(t, w.Sync(t.Context())) }), 4, "they cost nothing in most passes")
		})
		scenario(t, "lost access between "+list+" and the 404", func(t *testing.T, s *service) {
			s.seedOthers("a", list, "lost", 1)
			settle(t, s)
			s.remove("a", "lost-0")
			s.fault = func(r *http.Request) (int, string) {
				s.org("a").lost["lost"] = s.org("a").lost["lost"] || isForOneFinding(r)
				return 0, ""
			}
			settle(t, s)
			assert.Empty(t, s.closed)
		})
	}
	scenario(t, "a blank 404 for the daily check of a hidden finding", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		s.fail("/findings/a-0", 403, ownError)
		wait(day)
		w := settle(t, s)
		s.fail("/findings/a-0", 404, "")
		for range 3 {
			require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrGateway)
			wait(day)
		}
		assert.Empty(t, s.closed)
		assert.Equal(t, 1, w.Status().Orgs[0].Hidden)
	})
}

func TestAForbiddenFinding(t *testing.T) {
	t.Parallel()
	// forbid hides a finding that no list has any more, and returns the requests of the pass that does so.
	forbid := func(s *service) (requests []string) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		s.fail("/findings/a-0", 403, ownError)
		wait(day)
		requests = s.requestsOf(func() { s.sync() })
		s.fail("", 0, "")
		return requests
	}
	scenario(t, "is hidden without another list of pentests", func(t *testing.T, s *service) {
		requests := forbid(s)
		assert.Equal(t, []string{"/findings/a-0", "/orgs"}, requests[len(requests)-2:])
	})
	scenario(t, "is not deleted by a 404 before an audit has lacked it again", func(t *testing.T, s *service) {
		forbid(s)
		w := s.notify(s.watcher(), "a-0")
		assert.Equal(t, 1, s.timesAsked("/findings/a-0", func() { require.NoError(t, w.Sync(t.Context())) }))
		assert.Empty(t, s.closed)
		assert.Equal(t, 1, w.Status().Orgs[0].Hidden)
	})
	scenario(t, "is pending, and no longer hidden, while the handler refuses its deletion", func(t *testing.T, s *service) {
		forbid(s)
		s.refuse("a-0", 0)
		wait(day)
		w := s.watcher()
		require.ErrorIs(t, w.Sync(t.Context()), errRefused)
		assert.Zero(t, w.Status().Orgs[0].Hidden)
		assert.Equal(t, 1, w.Status().Orgs[0].Pending)
	})
}

func TestTheWarningNamesAtMostAThousandHiddenFindings(t *testing.T) {
	t.Parallel()
	scenario(t, "and counts them all", func(t *testing.T, s *service) {
		s.seed("a", 1001)
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		var log bytes.Buffer
		require.NoError(t, s.watcher(logTo(&log)).Sync(t.Context()))
		assert.Contains(t, log.String(), "findings=1001")
		assert.Equal(t, 1000, strings.Count(log.String(), "a-"))
	})
}

func TestTheWarningNamesOnlyOpenTicketsThatAreNoLongerUpdated(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.put("a", row{id: "open"}, row{id: "fixed", state: "valid_fix"}, row{id: "accepted", state: "wont_fix"})
		s.put("a", row{id: "visible", state: "carried_over", successor: "v2"}, row{id: "v2", pentest: "pt_2", predecessor: "visible"})
		s.put("a", row{id: "moved", pentest: "pt_2", state: "carried_over", successor: "m2"}, row{id: "m2", state: "triaging", predecessor: "moved"})
		s.put("a", row{id: "twice", state: "carried_over", successor: "t2"}, row{id: "t2", predecessor: "twice"})
		s.put("a", row{id: "done", state: "carried_over", successor: "d2"}, row{id: "d2", state: "valid_fix", predecessor: "done"})
		s.put("a", row{id: "unread", pentest: "pt_2"})
		s.sync()
		s.put("a", row{id: "unread", pentest: "pt_2", state: "carried_over", successor: "secret"})
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		var log bytes.Buffer
		require.NoError(t, s.watcher(logTo(&log)).Sync(t.Context()))
		s.put("a", row{id: "unrelated", pentest: "pt_2"})
		wait(day)
		require.NoError(t, s.watcher(logTo(&log)).Sync(t.Context()))

		var named []string
		for _, list := range regexp.MustCompile(`roots="?\[(.*?)]`).FindAllStringSubmatch(log.String(), -1) {
			named = append(named, strings.Fields(list[1])...)
		}
		assert.ElementsMatch(t, []string{"moved", "open", "twice", "unread"}, named)
	})
	scenario(t, "when a deleted copy leaves its ticket to a hidden original", func(t *testing.T, s *service) {
		s.put("a", row{id: "original"}, row{id: "copy", pentest: "pt_2", predecessor: "original"})
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		s.sync()
		s.remove("a", "copy")
		wait(day)
		var log bytes.Buffer
		require.NoError(t, s.watcher(logTo(&log)).Sync(t.Context()))
		assert.Contains(t, log.String(), "roots=[original]")
	})
}

func TestAGatewaysRefusalIsAnOutage(t *testing.T) {
	t.Parallel()
	for _, status := range []int{403, 404} {
		for _, list := range []string{scanner, engagements, "/assets", "/pentests", "/dast/targets", "/engagements"} {
			scenario(t, fmt.Sprint(status, " for ", list), func(t *testing.T, s *service) {
				s.seedOthers("a", scanner, "d", 2)
				s.seedOthers("a", engagements, "e", 2)
				w := s.run(allKinds...)
				wait(time.Minute)
				s.fail(list+"?", status, "<html>")
				s.put("a", row{id: "new"})
				if list == "/dast/targets" || list == "/engagements" {
					s.remove("a", map[string]string{"/dast/targets": "d-0", "/engagements": "e-0"}[list])
				}
				wait(2 * time.Hour)
				require.ErrorIs(t, w.CheckHealth(time.Hour), ptaas.ErrGateway)
				assert.Zero(t, w.Status().Orgs[0].Hidden)
				assert.Empty(t, s.closedTickets())
			})
		}
		scenario(t, fmt.Sprint(status, " for a list that has never had a finding"), func(t *testing.T, s *service) {
			s.org("a")
			s.fail(scanner, status, "<html>")
			require.ErrorIs(t, s.watcher(allKinds...).Sync(t.Context()), ptaas.ErrGateway)

			var log bytes.Buffer
			s.fail(scanner, status, "")
			require.NoError(t, s.watcher(watch.WithDASTFindings(), logTo(&log)).Sync(t.Context()), "only a web page is an outage")
			assert.Contains(t, log.String(), "the dast findings cannot be listed")
		})
		scenario(t, fmt.Sprint("a blank ", status, " for a list that has had findings"), func(t *testing.T, s *service) {
			s.seedOthers("a", scanner, "d", 1)
			w := s.watcher(allKinds...)
			require.NoError(t, w.Sync(t.Context()))
			s.fail(scanner, status, "")
			require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrGateway)
			assert.Zero(t, w.Status().Orgs[0].Hidden)
		})
		scenario(t, fmt.Sprint(status, " for a finding that is retried"), func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.refuse("a-0", 0)
			require.Error(t, s.watcher().Sync(t.Context()))
			s.refuse("nothing", 0)
			s.fail("/findings/a-0", status, "<html>")
			require.ErrorIs(t, s.watcher().Sync(t.Context()), ptaas.ErrGateway)
			s.fail("", 0, "")
			assert.Equal(t, []string{"added a-0"}, s.sync())
		})
	}
	for _, status := range []int{403, 404, 410} {
		scenario(t, fmt.Sprint(status, " for a predecessor"), func(t *testing.T, s *service) {
			s.put("a", row{id: "copy", predecessor: "first"})
			s.fail("/findings/first", status, "")
			require.ErrorIs(t, s.watcher().Sync(t.Context()), ptaas.ErrGateway)
			assert.Empty(t, s.tickets)
		})
	}
}

func TestA403HidesAFindingOnlyUnderTheCurrentToken(t *testing.T) {
	t.Parallel()
	// syncWith makes a pass in which the scanner's list and the findings give 403, and returns the log.
	syncWith := func(s *service, tokenAfter403 string) string {
		s.seedOthers("a", scanner, "site", 3)
		require.NoError(s.t, s.watcher(allKinds...).Sync(s.t.Context()))
		token := "a"
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path == "/orgs" {
				return http.StatusOK, `{"data":[{"resource":{"id":"a","token":"` + token + `"}}]}`
			}
			if r.URL.Path == "/findings" && tokenAfter403 != "a" {
				return 0, "" // The token is replaced only after this request.
			}
			token = tokenAfter403
			return http.StatusForbidden, ownError
		}
		var log bytes.Buffer
		w := s.watcher(watch.WithDASTFindings(), watch.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		require.ErrorIs(s.t, s.notify(w, "site-1").Sync(s.t.Context()), ptaas.ErrForbidden)
		return log.String()
	}
	scenario(t, "the organization has lost all access", func(t *testing.T, s *service) {
		assert.Contains(t, syncWith(s, "a"), "findings are no longer visible")
	})
	scenario(t, "a pass checks the token only once", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "site", 1)
		s.seedOthers("a", engagements, "review", 1)
		require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
		lists := 0
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path == "/orgs" {
				lists++
			}
			return map[string]int{scanner: 403, engagements: 403}[r.URL.Path], ownError
		}
		require.ErrorIs(t, s.watcher(allKinds...).Sync(t.Context()), ptaas.ErrForbidden)
		assert.Equal(t, 2, lists, "one for the Sync, and one for the check")
	})
	scenario(t, "the token is replaced during the pass", func(t *testing.T, s *service) {
		assert.NotContains(t, syncWith(s, "fresh"), "findings are no longer visible")
	})
}
