package control_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/workload"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// rival is one of several models on a GPU that holds one at a time. Each serves one call at a time.
type rival struct {
	priority int
	// The model gets count calls of one second, the first at from, and the others every apart.
	from, apart time.Duration
	count       int
}

// Each rival wakes in a second, so that its turn is 8 s. It loads in 8 s.
const rivalWake, rivalTurn = time.Second, 8 * time.Second

// contest is what became of the rivals' calls.
type contest struct {
	// waits and starts have each rival's calls in the order of their arrival.
	waits  []workload.Waits
	starts [][]time.Duration
	// swaps counts the wakes and the loads.
	swaps int
}

func runRivals(t *testing.T, parks bool, rivals ...rival) contest {
	t.Helper()
	var calls []workload.Call
	models := make([]workload.Model, len(rivals))
	// The calls begin once each model has proved itself.
	const begin = 2 * time.Minute
	for i, r := range rivals {
		models[i] = workload.Model{Memory: 10 * slice.GiB, Load: rivalTurn}
		if parks {
			models[i].Wake = rivalWake
		}
		for n := range r.count {
			calls = append(calls, workload.Call{At: begin + r.from + time.Duration(n)*r.apart, Model: i, Lasts: time.Second})
		}
	}
	slices.SortStableFunc(calls, func(a, b workload.Call) int { return cmp.Compare(a.At, b.At) })
	s := newSimulation(t, workload.Machine{GPUs: []slice.Bytes{16 * slice.GiB}}, models)
	for i, r := range rivals {
		s.served[i].priority, s.served[i].slots = r.priority, 1
	}
	swapsBefore := 0
	s.after(begin-1, func() { swapsBefore = s.started + s.woken })
	waits, err := s.run(calls)
	if err != nil {
		t.Fatal(err)
	}
	c := contest{waits: make([]workload.Waits, len(rivals)), starts: make([][]time.Duration, len(rivals))}
	for i, call := range calls {
		c.waits[call.Model] = append(c.waits[call.Model], waits[i])
		c.starts[call.Model] = append(c.starts[call.Model], call.At+waits[i]-begin)
	}
	c.swaps = s.started + s.woken - swapsBefore
	return c
}

// longestPause returns the longest time for which a rival's waiting calls saw none of them start.
func (c contest) longestPause(rival int) (longest time.Duration) {
	previous := time.Duration(0)
	for i, start := range c.starts[rival] {
		longest, previous = max(longest, min(start-previous, c.waits[rival][i])), start
	}
	return longest
}

func parkedAndStopped(t *testing.T, test func(t *testing.T, parks bool)) {
	t.Run("parking", func(t *testing.T) { test(t, true) })
	t.Run("stopping", func(t *testing.T) { test(t, false) })
}

func TestHigherCallDoesNotWaitOutAnotherModelsBacklog(t *testing.T) {
	parkedAndStopped(t, func(t *testing.T, parks bool) {
		chatWaits := func(priority int) time.Duration {
			return runRivals(t, parks, rival{count: 200}, rival{priority: priority, from: 40 * time.Second, count: 1}).waits[1][0]
		}
		higher, equal := chatWaits(1), chatWaits(0)
		t.Logf("the call waits %s with the higher priority, and %s with the same", higher, equal)
		if higher > rivalTurn+3*time.Second || equal < 2*time.Minute {
			t.Error("only the call with the higher priority should go before the backlog")
		}
	})
}

func TestHigherCallsDoNotWaitOutBacklogsThatWaitForEachOther(t *testing.T) {
	parkedAndStopped(t, func(t *testing.T, parks bool) {
		c := runRivals(t, parks, rival{count: 300}, rival{from: time.Second, count: 300}, rival{from: 2 * time.Second, count: 300},
			rival{priority: 1, from: 200 * time.Second, apart: 100 * time.Second, count: 5})
		t.Logf("the higher calls wait %v", c.waits[3])
		// A later call may find both other backlogs overdue, and each then has one turn.
		if c.waits[3][0] > rivalTurn+3*time.Second || slices.Max(c.waits[3]) > 6*rivalTurn {
			t.Error("that is too long")
		}
	})
}

func TestHighestWaitingCallHasTheNextTurn(t *testing.T) {
	parkedAndStopped(t, func(t *testing.T, parks bool) {
		c := runRivals(t, parks, rival{priority: -5, count: 30},
			rival{priority: -1, from: seconds(8), count: 1}, rival{from: seconds(8.5), count: 1},
			rival{priority: 7, from: seconds(9), count: 1})
		if c.starts[3][0] > c.starts[2][0] || c.starts[2][0] > c.starts[1][0] {
			t.Errorf("the calls began at %v", c.starts)
		}
	})
}

func TestLowerCallsTakeFewTurnsFromAModelWithHigherOnes(t *testing.T) {
	// The chat pauses for a second after each call, so its replica is often idle.
	chat, batch := rival{priority: 1, apart: 2 * time.Second, count: 200}, rival{from: 20 * time.Second, count: 300}
	parkedAndStopped(t, func(t *testing.T, parks bool) {
		c := runRivals(t, parks, chat, batch)
		lasted := c.starts[0][chat.count-1]
		batchCalls, _ := slices.BinarySearch(c.starts[1], lasted)
		t.Logf("in %s: %d swaps and %d batch calls; the chat's longest wait is %s, and the batch's longest pause %s",
			lasted, c.swaps, batchCalls, slices.Max(c.waits[0]), c.longestPause(1))
		switch {
		case time.Duration(batchCalls)*time.Second > lasted/4:
			t.Error("the batch had more than a quarter of the time")
		case c.longestPause(1) > 7*rivalTurn:
			t.Error("the batch was starved")
		case slices.Max(c.waits[0]) > 4*rivalTurn:
			t.Error("the chat waited for more than one turn and its swaps")
		case c.swaps > 2*int(lasted/(5*rivalTurn))+3:
			t.Error("the models were swapped more than twice in five turns")
		}
	})
}

func TestNoPriorityIsStarvedOfTurnsAndNoTurnIsWasted(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		rivals := make([]rival, 3+random.IntN(2))
		for i := range rivals {
			// Each is called all the time for a quarter of an hour, and too often to lose its priority in a pause.
			apart := seconds(4 + 2*random.Float64())
			rivals[i] = rival{priority: random.IntN(3) - 1, from: seconds(20 * random.Float64()), apart: apart, count: int(15 * time.Minute / apart)}
		}
		c := runRivals(t, seed%2 == 0, rivals...)
		turns := 0
		for i, r := range rivals {
			if pause := c.longestPause(i); pause > 7*time.Minute {
				t.Errorf("seed %d: the calls of %+v stood still for %s, among %+v", seed, r, pause, rivals)
			}
			turns += c.turns(i)
		}
		if c.swaps > turns {
			t.Errorf("seed %d: %d swaps for %d turns in which calls were served", seed, c.swaps, turns)
		}
	}
}

// turns counts the runs of a rival's calls between which another rival's call began.
func (c contest) turns(rival int) int {
	turns := 1
	for i, start := range c.starts[rival][1:] {
		isBetween := func(other time.Duration) bool { return c.starts[rival][i] < other && other < start }
		if slices.ContainsFunc(c.starts, func(starts []time.Duration) bool { return slices.ContainsFunc(starts, isBetween) }) {
			turns++
		}
	}
	return turns
}
