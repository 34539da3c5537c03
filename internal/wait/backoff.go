package wait

import "time"

// BackoffRange returns the bounds of the nth wait: from minWait·2ⁿ⁻¹ to twice that. Once the upper bound reaches
// maxWait it stays there, and the lower bound is half of maxWait, but never less than minWait.
func BackoffRange(minWait, maxWait time.Duration, n int) (shortest, longest time.Duration) {
	longest = maxWait
	if minWait <= longest>>n {
		longest = minWait << n
	}
	return max(longest/2, minWait), longest
}
