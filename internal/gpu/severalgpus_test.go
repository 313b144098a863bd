package gpu

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// spread is a machine with two cards of 1Gi, whose tenant "a" has both. The embedded sleeper is the first card, the back
// end and the tenant's server. The tenant's process there is pid1, and on the second card it is pid2.
type spread struct {
	*sleeper
	second *card
	set    Enforcers
	// beforeListing, where set, is called when the second card's processes are next listed. The second card's mutex guards it.
	beforeListing func()
}

func (s *spread) DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return) {
	if uuid == "first" {
		return s.card, nvml.SUCCESS
	}
	var hook func()
	s.second.do(func() { hook, s.beforeListing = s.beforeListing, nil })
	if hook != nil {
		hook()
	}
	return s.second, nvml.SUCCESS
}

func (s *spread) setSecondMemory(memory slice.Bytes) {
	s.second.do(func() { s.second.clients[pid2].memory = memory })
}

func withSpread(t *testing.T, test func(t *testing.T, s *spread)) {
	synctest.Test(t, func(t *testing.T) {
		tenant := temporal(slice.Whole)
		tenant.Booking.GPUs, tenant.Booking.ParksByPath = model.GPUList{"first", "second"}, true
		tenant.Booking.Memory = 900 * slice.MiB
		tenant.Server = model.ParkingServer{Address: "sleeper:8000", ParkPath: "/sleep?level=1", WakePath: "/wake_up"}
		s := &spread{
			sleeper: &sleeper{card: &card{
				clients: map[int]*client{pid1: {owner: "a", memory: awakeMemory}}, tenants: map[string]model.Tenant{"a": tenant},
			}},
			second: &card{clients: map[int]*client{pid2: {owner: "a", memory: awakeMemory + slice.MiB}}},
		}
		// The worker on the second card keeps twice as much while it sleeps.
		s.answer = func(w http.ResponseWriter, r *http.Request) error {
			s.setSecondMemory(map[string]slice.Bytes{"/sleep": 2 * asleepMemory, "/wake_up": awakeMemory}[r.URL.Path])
			return s.moveMemory(w, r)
		}
		watch := func() TenantSnapshot {
			snapshot := s.watch()
			snapshot.Owner = func(pid int) string { return s.client(pid).owner + s.second.client(pid).owner }
			return snapshot
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		driver := &Driver{Library: s, Checkpoints: s.card}
		for _, uuid := range []string{"second", "first"} {
			enforcer := NewEnforcer(driver, Daemon{UUID: uuid}, slog.New(slog.DiscardHandler), watch, func() {})
			enforcer.servers.Transport, s.Enforcer = s, enforcer
			running.Go(func() { s.set.Run(ctx, enforcer) })
		}
		s.stop = func() { cancel(); running.Wait() }
		t.Cleanup(s.stop)
		synctest.Wait()
		test(t, s)
	})
}

func TestReplicaOnTwoGPUsParksAndWakesOnceAndIsNeverPaused(t *testing.T) {
	withSpread(t, func(t *testing.T, s *spread) {
		for range 2 {
			s.enter(t, model.Saving)
			time.Sleep(2 * time.Second)
			report := s.set.Reports()["a"]
			if report.Acknowledged != report.Parking.Token() || report.Refusal != "" || report.Residual != 2*asleepMemory ||
				report.Memory != 2*asleepMemory || report.Peak != awakeMemory+slice.MiB || report.MemoryByGPU["first"] != asleepMemory {
				t.Errorf("after parking, the report is %+v", report)
			}
			for _, state := range []model.ParkState{model.Parked, model.Waking, model.Awake} {
				s.enter(t, state)
				time.Sleep(2 * time.Second)
			}
		}
		s.expect(t, sleepCall, wakeCall, sleepCall, wakeCall)
		if calls := s.client(pid1).calls; calls > 0 {
			t.Errorf("%d checkpoint calls named its process", calls)
		}
	})
}

func TestWakeWaitsForRoomOnEveryGPU(t *testing.T) {
	withSpread(t, func(t *testing.T, s *spread) {
		s.enter(t, model.Saving)
		s.enter(t, model.Parked)
		s.second.do(func() { s.second.clients[pid3] = &client{memory: awakeMemory} })
		s.request(model.Waking)
		time.Sleep(5 * time.Second)
		s.do(func() {
			if slices.Contains(s.calls, wakeCall) {
				t.Error("it was woken while its second GPU was full")
			}
		})
		s.second.do(func() { delete(s.second.clients, pid3) })
		s.awaitAcknowledged(t)
		s.expect(t, sleepCall, wakeCall)
	})
}

func TestWakeDuringAnotherGPUsCheckIsNoViolation(t *testing.T) {
	withSpread(t, func(t *testing.T, s *spread) {
		s.enter(t, model.Saving)
		s.enter(t, model.Parked)
		time.Sleep(2 * time.Second)
		s.second.do(func() {
			s.beforeListing = func() {
				s.do(func() {
					tenant := s.tenants["a"]
					tenant.Parking = tenant.Parking.To(model.Waking, time.Now())
					s.tenants["a"] = tenant
				})
				s.setSecondMemory(awakeMemory)
			}
		})
		time.Sleep(20 * time.Second)
		s.expect(t, sleepCall, wakeCall)
	})
}

func TestEachOfSeveralGPUsHasItsCap(t *testing.T) {
	for cause, parked := range map[string]bool{"raise faas-slice/gpu-count": false, "while it was parked": true} {
		withSpread(t, func(t *testing.T, s *spread) {
			if parked {
				s.enter(t, model.Saving)
				s.enter(t, model.Parked)
			}
			s.setSecondMemory(slice.GiB)
			time.Sleep(1500 * time.Millisecond)
			s.stop()
			if len(s.violations) == 0 || !strings.Contains(s.violations[0], cause) {
				t.Errorf("the violations are %q", s.violations)
			}
		})
	}
}

func TestReplicaIsOffItsGPUsOnlyIfItIsOnNone(t *testing.T) {
	withSpread(t, func(t *testing.T, s *spread) {
		for i, card := range []*card{s.card, s.second} {
			card.do(func() { clear(card.clients) })
			time.Sleep(2 * offGPUReportDelay)
			if off := s.set.Reports()["a"].OffGPU; off != (i == 1) {
				t.Errorf("after it has left %d GPUs, OffGPU is %t", i+1, off)
			}
		}
	})
}
