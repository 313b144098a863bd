package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/function"
	"github.com/faas-slice/faas-slice/internal/placement"
	"github.com/faas-slice/faas-slice/internal/rollout"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// census counts a function's replicas as they will be once the step is carried out.
type census struct {
	running, ready, starting, lost, parked int
	// current counts the ready replicas of the wanted revision, and older all replicas of other revisions.
	current, older int
	// restarted replicas are not failing now.
	failing, restarted []rollout.Replica
	// longest is the one that has been starting for longest, and note any replica's.
	longest   rollout.Replica
	note      string
	simulated bool
	// noGate says that a temporal replica's driver lacks the checkpoint calls. Unheld and unparked are why they failed for one.
	noGate           bool
	unheld, unparked string
	// nextMemory, where set, differs from what a replica has kept through a resize.
	nextMemory slice.Bytes
	startTook  time.Duration
	// claim is that of the replicas which wait.
	*claim
}

func (s *step) census() census {
	c := census{running: len(s.start), starting: len(s.start), claim: cmp.Or(s.stuck, &s.claim)}
	for _, start := range s.start {
		c.simulated = c.simulated || start.GPU.Simulated
	}
	stopped := make(map[string]bool, len(s.stop))
	for _, r := range s.stop {
		stopped[r.Name] = true
	}
	for _, r := range s.seen {
		if r.Revision != s.Revision && !r.Lost {
			c.older++
		}
		if r.Phase == rollout.Stopping || r.Phase == rollout.Ended || stopped[r.Name] {
			continue
		}
		if r.Lost && r.Phase != rollout.Ready {
			c.lost++
			continue
		}
		c.running, c.note = c.running+1, max(c.note, r.Note)
		if r.Booking != nil {
			card := s.room.Now.GPU(r.Booking.GPU)
			c.simulated, c.noGate = c.simulated || card.Simulated, c.noGate || card.NoGate && r.Booking.Mode == slice.Temporal
			if s.Slice != nil && r.Revision == s.Revision && card.UUID != "" && s.Slice.On(card.Memory).Memory != r.Booking.Memory {
				c.nextMemory = s.Slice.On(card.Memory).Memory
			}
			c.unheld, c.unparked = max(c.unheld, r.Applied.Unheld), max(c.unparked, r.Parking.Refusal)
		}
		if r.Restarts > 0 && (r.Phase == rollout.Ready || r.Problem == "") {
			c.restarted = append(c.restarted, r)
		}
		switch {
		case r.Phase == rollout.Ready:
			if c.ready++; r.Parking.State != rollout.Awake {
				c.parked++
			}
			c.startTook = min(cmp.Or(c.startTook, r.StartTook), r.StartTook)
			if r.Revision == s.Revision {
				c.current++
			}
		case r.Problem != "":
			c.failing = append(c.failing, r)
		default:
			c.starting++
			if since := r.StartingSince; !since.IsZero() && (c.longest.Name == "" || cmp.Or(since.Compare(c.longest.StartingSince), byName(r, c.longest)) < 0) {
				c.longest = r
			}
		}
	}
	return c
}

func (s *step) status() function.Status {
	c := s.census()
	status := function.Status{
		State: s.state(c), Wanted: s.Replicas, Running: c.running, Ready: c.ready,
		Starting: c.starting, StartTook: c.startTook, Parked: c.parked, Speed: s.speed(), History: s.History,
	}
	if status.Waiting = len(c.waiting); status.Waiting > 0 {
		status.WhyWaiting = c.why
	}
	if s.Invalid != "" {
		status.Message = s.Invalid
		return status
	}
	if c.current > 0 && (c.older == 0 || s.ReadyRevision == "") {
		status.ReadyRevision = s.Revision
	}
	status.Message = strings.Join(s.sentences(c), "; ")
	return status
}

// speed is the mean of what its profile says of each replica of the wanted version.
func (s *step) speed() (mean function.Speed) {
	if len(s.Speeds) == 0 {
		return mean
	}
	count := 0.0
	add := func(revision string, b *placement.Booking) {
		if b == nil || revision != s.Revision {
			return
		}
		if one := s.Speeds.Of(s.room.Now.GPU(b.GPU).Model, b); one.Rate > 0 {
			count++
			mean.Rate, mean.AtOnce = mean.Rate+(one.Rate-mean.Rate)/count, mean.AtOnce+(one.AtOnce-mean.AtOnce)/count
		}
	}
	for _, r := range s.seen {
		add(r.Revision, r.Booking)
	}
	for _, start := range s.start {
		add(start.Revision, start.Booking)
	}
	return mean
}

func (s *step) state(c census) function.State {
	switch {
	case s.Invalid != "":
		return function.Invalid
	case s.Replicas == 0:
		return function.ScaledToZero
	case s.Failure != "" && c.ready > 0:
		return function.Failing
	// Calls wait for a new version that fails, since the previous one is about to be brought back.
	case c.starting > 0 || s.claim.promised > 0 || c.ready == 0 && (s.timed || s.justGivenUp):
		return function.Starting
	case len(c.failing) > 0 || c.Held != "" && len(c.waiting) > 0 || s.Failure != "":
		return function.Failing
	case len(c.waiting) > 0:
		return function.Waiting
	}
	return function.Ready
}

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
		c.failing = slices.DeleteFunc(c.failing, func(r rollout.Replica) bool { return r.Revision == s.Revision })
		c.restarted = slices.DeleteFunc(c.restarted, func(r rollout.Replica) bool { return r.Revision == s.Revision })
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
		out = append(out, subject(c.waiting[0], len(c.waiting))+" waiting: "+c.why)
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
	if c.noGate {
		out = append(out, "time shares are not enforced and nothing is parked, as the driver lacks the checkpoint calls; see faas-slice doctor")
	}
	if c.unheld != "" {
		out = append(out, "time shares are not enforced, as a replica cannot be held: "+c.unheld)
	}
	if c.unparked != "" {
		out = append(out, "a replica keeps its room until calls wait for another, as it cannot be parked: "+c.unparked)
	}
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
	count := map[rollout.ParkState]int{}
	for _, r := range s.seen {
		if r.Phase == rollout.Ready && !s.stops(r) {
			count[r.Parking.State]++
		}
	}
	if n := count[rollout.Parked]; n > 0 {
		words += fmt.Sprintf(", %d parked", n)
	}
	if n := count[rollout.Draining] + count[rollout.Saving]; n > 0 {
		words += fmt.Sprintf(", %d being parked", n)
	}
	if n := count[rollout.Waking]; n > 0 {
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

func byName(a, b rollout.Replica) int { return cmp.Compare(a.Name, b.Name) }
