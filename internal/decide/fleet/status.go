package fleet

import (
	"cmp"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// census counts a function's replicas as they will be once the step is carried out.
type census struct {
	running, ready, starting, lost, parked int
	// current counts the ready replicas of the wanted revision, and older all replicas of other revisions.
	current, older int
	// restarted replicas are not failing now.
	failing, restarted []model.Replica
	// longest is the one that has been starting for longest, and note any replica's.
	longest   model.Replica
	note      string
	simulated bool
	gpuNotes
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
		if r.Phase == model.Stopping || r.Phase == model.Ended || stopped[r.Name] {
			continue
		}
		if r.Lost && r.Phase != model.Ready {
			c.lost++
			continue
		}
		c.running, c.note = c.running+1, max(c.note, r.Note)
		if r.Booking != nil {
			card := s.room.Now.GPU(r.Booking.GPUs.First())
			c.simulated = c.simulated || card.Simulated
			s.noteGPU(&c.gpuNotes, r, card)
			if s.Slice != nil && r.Revision == s.Revision && card.UUID != "" && s.Slice.On(card.Memory).Memory != r.Booking.Memory {
				c.nextMemory = s.Slice.On(card.Memory).Memory
			}
		}
		if r.Restarts > 0 && (r.Phase == model.Ready || r.Problem == "") {
			c.restarted = append(c.restarted, r)
		}
		switch {
		case r.Phase == model.Ready:
			if c.ready++; r.Parking.State != model.Awake {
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
		status.Text = plain.Text(s.Invalid)
		return status
	}
	if c.current > 0 && (c.older == 0 || s.ReadyRevision == "") {
		status.ReadyRevision = s.Revision
	}
	status.Text = plain.Text(strings.Join(s.sentences(c), "; "))
	return status
}

// speed is the mean of what its profile says of each replica of the wanted version.
func (s *step) speed() (mean function.Speed) {
	if len(s.Speeds) == 0 {
		return mean
	}
	count := 0.0
	add := func(revision string, b *model.Booking) {
		if b == nil || revision != s.Revision {
			return
		}
		if one := s.Speeds.Of(s.room.Now.GPU(b.GPUs.First()).Model, b); one.Rate > 0 {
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
	// Calls wait for a new version that fails, since the previous one is about to be brought back, and for an agent that restarts.
	case c.starting > 0 || s.claim.promised > 0 || c.ready == 0 && (s.timed || s.justGivenUp || s.claim.awaitsGPU):
		return function.Starting
	case len(c.failing) > 0 || c.Backoff.Reason != "" && len(c.waiting) > 0 || s.Failure != "":
		return function.Failing
	case len(c.waiting) > 0:
		return function.Waiting
	}
	return function.Ready
}
