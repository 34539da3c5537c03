package watch

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
)

func TestTheNextSyncBeginsWithThoseThatHadNoChance(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		first outcome
		want  []string
	}{
		"the client's own limit": {outcome{err: ptaas.ErrRateLimited}, []string{"first", "unreached"}},
		"but after some changes": {outcome{err: ptaas.ErrRateLimited, foundChanges: true}, []string{"unreached", "first"}},
		"the service's 429":      {outcome{err: &ptaas.APIError{StatusCode: 429}}, []string{"unreached", "first"}},
		"another error":          {outcome{err: errors.New("no route")}, []string{"unreached", "first"}},
		"one that has caught up": {outcome{caughtUp: true}, []string{"unreached", "first"}},
	} {
		next, _ := nextOrder([]string{"first", "unreached"}, map[string][]outcome{"first": {tt.first}})
		assert.Equal(t, tt.want, next, name)
	}
}

func TestSlotsAreCrowdedOnlyIfAllAreTakenAndAPassWaits(t *testing.T) {
	t.Parallel()
	s := newSlots()
	s.waiting.Store(1)
	assert.False(t, s.areCrowded())
	for range maxPassesAtOnce {
		s.all <- struct{}{}
	}
	assert.True(t, s.areCrowded())
	s.waiting.Store(0)
	assert.False(t, s.areCrowded())
}
