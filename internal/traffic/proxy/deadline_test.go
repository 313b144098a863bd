package proxy

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDeadlineIsSeldomMovedAndNeverEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = time.Minute
		var r renewal
		var deadline time.Time
		moves := 0
		for range 1000 {
			if r.due(timeout) {
				deadline = deadlineAfter(timeout)
				moves++
			}
			if left := time.Until(deadline); left < timeout || left > timeout+time.Second/4 {
				t.Fatalf("%v is left of %v", left, timeout)
			}
			time.Sleep(10 * time.Millisecond)
		}
		if moves != 40 {
			t.Errorf("the deadline was moved %d times in 10 s", moves)
		}
	})
}
