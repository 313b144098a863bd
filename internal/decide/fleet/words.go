package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func (s *step) sentences(c census) []string {
	if s.Replicas == 0 {
		return []string{strings.TrimSuffix("scaled to 0 replicas: "+s.Reason, ": ")}
	}
	out := []string{fmt.Sprintf("%d of %d replicas ready", c.ready, s.Replicas)}
	if old := c.ready - c.current; old > 0 {
		out[0] += fmt.Sprintf(", %d of them an older version", old)
	}
	out[0] += s.parkingWords()
	if s.Failure != "" {
		out = append(out, "the new version did not become ready, so the previous one runs in its place until it does or you deploy again: "+s.Failure)
		c.failing = slices.DeleteFunc(c.failing, func(r model.Replica) bool { return r.Revision == s.Revision })
		c.restarted = slices.DeleteFunc(c.restarted, func(r model.Replica) bool { return r.Revision == s.Revision })
	}
	if c.lost > 0 {
		out = append(out, fmt.Sprintf("%d on a node that is not ready", c.lost))
	}
	if c.starting > 0 {
		out = append(out, s.startingWords(c))
	}
	if len(c.failing) > 0 {
		first := slices.MinFunc(c.failing, byName)
		out = append(out, subject(first.Name, len(c.failing))+" failing: "+first.Problem)
	}
	if len(c.restarted) > 0 {
		first := slices.MinFunc(c.restarted, byName)
		out = append(out, fmt.Sprintf("restart %d of %s came because %s", first.Restarts, first.Name, first.LastFailure.Text))
	}
	if len(c.waiting) > 0 {
		out = append(out, function.WaitingBecause(subject(c.waiting[0], len(c.waiting)), c.why))
	}
	if s.Reason != "" {
		out = append(out, fmt.Sprintf("scaled to %d: %s", s.Replicas, s.Reason))
	}
	if s.demand.waiting > 0 && c.ready > 0 && c.parked == c.ready && s.demand.oldestWait > time.Second {
		out = append(out, "calls wait for its turn on the GPU")
	}
	if c.nextMemory > 0 {
		out = append(out, fmt.Sprintf("replicas that start from now on get %s of GPU memory, which follows from the request; set %s to keep it the same", c.nextMemory, slice.KeyMemory))
	}
	out = append(out, c.gpuSentences()...)
	if c.note != "" {
		out = append(out, c.note)
	}
	if c.simulated {
		out = append(out, "on simulated GPUs")
	}
	return append(out, s.Notes...)
}

// slowStart is how long a start goes untimed, so that a quick one costs no write of the status.
const slowStart = 2 * time.Second

func (s *step) startingWords(c census) string {
	words := "starting"
	if since := c.longest.StartingSince; s.now.Sub(since) < slowStart {
		s.room.timed = true
	} else if !since.IsZero() {
		words = function.StartingSince(since)
	}
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", c.starting, words, c.longest.Doing), ": ")
}

func (s *step) parkingWords() (words string) {
	count := map[model.ParkState]int{}
	for _, r := range s.seen {
		if r.Phase == model.Ready && !s.stops(r) {
			count[r.Parking.State]++
		}
	}
	if n := count[model.Parked]; n > 0 {
		words += fmt.Sprintf(", %d parked", n)
	}
	if n := count[model.Draining] + count[model.Saving]; n > 0 {
		words += fmt.Sprintf(", %d being parked", n)
	}
	if n := count[model.Waking]; n > 0 {
		words += fmt.Sprintf(", %d waking", n)
	}
	return words
}

func subject(first string, count int) string {
	if count == 1 {
		return first + " is"
	}
	return fmt.Sprintf("%s and %d more are", first, count-1)
}

func byName(a, b model.Replica) int { return function.CompareReplicas(a.Name, b.Name) }
