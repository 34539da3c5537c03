package wait

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// Under -race, this test crashes if Sleep waits on a timer that has already expired.
func TestSleepsThatAreAlreadyOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var sleepers sync.WaitGroup
		for range 200 {
			sleepers.Go(func() {
				for range 2000 {
					SystemClock{}.Sleep(t.Context(), Sleep{Until: start})
				}
			})
		}
		sleepers.Wait()
		assert.Zero(t, time.Since(start))
	})
}
