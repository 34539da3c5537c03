package watch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

// syncSeeing runs Sync in a new watcher whose token sees the organizations named by the letters.
func (s *service) syncSeeing(letters string, opts ...watch.Option) error {
	var orgs []string
	for id := range strings.SplitSeq(letters, "") {
		s.org(id)
		orgs = append(orgs, fmt.Sprintf(`{"id":%q,"name":"Name of %[1]s","token":%[1]q}`, id))
	}
	s.fail("/orgs", 200, wiretest.PageOf("", orgs...))
	return s.watcher(opts...).Sync(s.t.Context())
}

func TestSyncReportsALostOrganization(t *testing.T) {
	t.Parallel()
	// Each word is what one Sync sees. After a "!" comes the organization that it must report.
	for name, story := range map[string]string{
		"once":                           "ab a!b a a",
		"one that was added later":       "a ab a!b",
		"when another is added":          "abc abd!c abd",
		"one after another":              "abc ab!c a!b",
		"again, after it has come back":  "ab a!b ab a!b",
		"never another user's":           "ab cd ab cd e ab",
		"nor if the users share some":    "ab bc ab bc",
		"but each user's own":            "ab cd a!b cd c!d a",
		"at most twice for nested users": "ab a!b ab a!b ab a ab a",
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			for word := range strings.FieldsSeq(story) {
				seen, lost, _ := strings.Cut(word, "!")
				err := s.syncSeeing(seen)
				if lost == "" {
					require.NoError(t, err, word)
				} else {
					require.ErrorContains(t, err, fmt.Sprintf(`watch: organization %q ("Name of %[1]s") is no longer listed`, lost))
					assert.Equal(t, 1, strings.Count(err.Error(), "no longer listed"))
				}
			}
		})
	}
	scenario(t, "to the watcher that includes it", func(t *testing.T, s *service) {
		only := func(name string) watch.Option {
			return watch.WithOrgs(func(o *ptaas.Org) bool { return o.Name == name })
		}
		require.NoError(t, s.syncSeeing("ab", only("Name of a")))
		require.NoError(t, s.syncSeeing("a", only("Name of a")))
		require.ErrorContains(t, s.syncSeeing("a", only("Name of b")), `"b"`)
	})
	scenario(t, "and still syncs the others", func(t *testing.T, s *service) {
		require.NoError(t, s.syncSeeing("ab"))
		s.put("a", row{id: "new"})
		require.Error(t, s.syncSeeing("a"))
		assert.Equal(t, []string{"added new"}, s.told())
	})
	scenario(t, "each time, if there is none left", func(t *testing.T, s *service) {
		require.NoError(t, s.syncSeeing("ab"))
		for range 3 {
			require.ErrorContains(t, s.syncSeeing(""), "has access to no organization")
		}
		require.NoError(t, s.syncSeeing("ab"))
	})
}
