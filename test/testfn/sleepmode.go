package main

import (
	"flag"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// sleepMode parks and wakes the process on POST /sleep and POST /wake_up, as vLLM does. Each call answers once its work
// is done, and repeating it does no harm. A simulated GPU sees the change if FAAS_SLICE_SIMULATED_MEMORY is set.
type sleepMode struct {
	asleep                atomic.Bool
	residualMiB           *uint64
	sleepTakes, wakeTakes *time.Duration
	sleepFault, wakeFault *string
}

var sleeper = &sleepMode{
	residualMiB: flag.Uint64("residual-mib", 0, "the GPU memory that stays in use after /sleep"),
	sleepTakes:  flag.Duration("sleep-takes", 0, "how long /sleep takes"),
	wakeTakes:   flag.Duration("wake-takes", 0, "how long /wake_up takes"),
	sleepFault:  flag.String("sleep-fault", "", "what /sleep does in place of its work: fail, hang, redirect or nothing"),
	wakeFault:   flag.String("wake-fault", "", "the same for /wake_up"),
}

func (s *sleepMode) sleep(w http.ResponseWriter, r *http.Request) {
	if proceeds(w, r, *s.sleepFault, *s.sleepTakes) {
		s.asleep.Store(true)
		report(w, declareMemory(*s.residualMiB<<20))
	}
}

func (s *sleepMode) wake(w http.ResponseWriter, r *http.Request) {
	if proceeds(w, r, *s.wakeFault, *s.wakeTakes) {
		report(w, s.takeMemoryBack())
	}
}

// wakeSelf makes the process take its memory back, unasked, as soon as it has been asleep for a second.
func (s *sleepMode) wakeSelf(http.ResponseWriter, *http.Request) {
	go func() {
		for !s.asleep.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(time.Second)
		if err := s.takeMemoryBack(); err != nil {
			fmt.Println(err)
		}
	}()
}

func (s *sleepMode) takeMemoryBack() error {
	s.asleep.Store(false)
	return resetMemory()
}

// proceeds acts out a fault, or takes the call's time. It tells whether the call is to do its work.
func proceeds(w http.ResponseWriter, r *http.Request, fault string, takes time.Duration) bool {
	fmt.Println(r.Method, r.RequestURI)
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case fault == "":
		time.Sleep(takes)
		useGPU(1) // Moving memory takes CUDA calls, which wait while the gate holds the process.
		return true
	case fault == "hang":
		<-r.Context().Done()
	case fault == "redirect":
		http.Redirect(w, r, "/instant", http.StatusTemporaryRedirect)
	case fault != "nothing":
		http.Error(w, "the allocator is broken", http.StatusInternalServerError)
	}
	return false
}
