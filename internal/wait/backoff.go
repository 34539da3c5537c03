package wait

import "time"

// BackoffRange returns the bounds of the nth wait: minWait·2ⁿ⁻¹ and twice that, within maxWait.
func BackoffRange(minWait, maxWait time.Duration, n int) (shortest, longest time.Duration) {
	longest = maxWait
	if minWait <= longest>>n {
		longest = minWait << n
	}
	return max(longest/2, minWait), longest
}
