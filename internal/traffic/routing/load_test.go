package routing_test

import (
	"fmt"
	"testing"
	"time"
)

func TestReplicaCountsAsAnsweringSomeSecondsAfterItsFirstAnswer(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		after := func(wait time.Duration) []string {
			time.Sleep(wait)
			return r.Load(ref).Answering
		}
		r.calls(1, map[string]time.Duration{"a": -ms})
		failed := after(time.Minute)
		r.calls(1, map[string]time.Duration{"a": ms})
		if got := fmt.Sprint(failed, after(4*time.Second), after(time.Second)); got != "[] [] [a]" {
			r.Errorf("after a failure, and 4 and 5 s after an answer: %s", got)
		}
	})
}
