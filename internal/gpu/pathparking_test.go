package gpu

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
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

const (
	awakeMemory  = 800 * slice.MiB
	asleepMemory = 100 * slice.MiB
	sleepCall    = "POST http://sleeper:8000/sleep?level=1"
	wakeCall     = "POST http://sleeper:8000/wake_up"
)

// sleeper is a card of 1Gi whose tenant "a" is a server that parks itself. Its process is pid1.
type sleeper struct {
	*card
	// noCheckpoints leaves the checkpoint calls out of the driver, and noSizes has NVML give no process's memory.
	noCheckpoints, noSizes bool
	// answer, where set, answers in place of the server. With an error it leaves the call unanswered.
	answer func(http.ResponseWriter, *http.Request) error
	// calls are those that the server has had. The card's mutex guards them.
	calls []string
}

func withSleeper(t *testing.T, mode slice.Mode, s *sleeper, test func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		tenant := temporal(300)
		tenant.Booking.Mode, tenant.Booking.ParksByPath = mode, true
		tenant.Server = model.ParkingServer{Address: "sleeper:8000", ParkPath: "/sleep?level=1", WakePath: "/wake_up"}
		s.card = &card{
			clients: map[int]*client{pid1: {owner: "a", memory: awakeMemory}}, tenants: map[string]model.Tenant{"a": tenant},
		}
		s.start(t)
		test(t)
	})
}

func (s *sleeper) start(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	driver := &Driver{Library: s, Checkpoints: s.card}
	if s.noCheckpoints {
		driver.Checkpoints = nil
	}
	var running sync.WaitGroup
	s.Enforcer = NewEnforcer(driver, Daemon{}, slog.New(slog.DiscardHandler), s.watch, func() {})
	s.servers.Transport = s
	s.stop = func() { cancel(); running.Wait() }
	running.Go(func() { s.Run(ctx) })
	t.Cleanup(s.stop)
	synctest.Wait()
}

func (s *sleeper) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) { return s, nvml.SUCCESS }

func (s *sleeper) GetComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	infos, ret := s.card.GetComputeRunningProcesses()
	for i := range infos {
		if s.noSizes {
			infos[i].UsedGpuMemory = 0
		}
	}
	return infos, ret
}

func (s *sleeper) GetMPSComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return s.GetComputeRunningProcesses()
}

func (s *sleeper) RoundTrip(r *http.Request) (*http.Response, error) {
	s.do(func() { s.calls = append(s.calls, r.Method+" "+r.URL.String()) })
	reply, answer := httptest.NewRecorder(), s.answer
	if answer == nil {
		answer = s.moveMemory
	}
	if err := answer(reply, r); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

// moveMemory takes a second, and fails if the process is paused for any of that time but its first moment.
func (s *sleeper) moveMemory(w http.ResponseWriter, r *http.Request) error {
	for range 100 {
		time.Sleep(10 * time.Millisecond)
		if s.client(pid1).state != Running {
			http.Error(w, "it is held", http.StatusConflict)
			return nil
		}
	}
	s.setMemory(map[string]slice.Bytes{"/sleep": asleepMemory, "/wake_up": awakeMemory}[r.URL.Path])
	return r.Context().Err()
}

// setMemory does nothing once the tenant has been stopped.
func (s *sleeper) setMemory(memory slice.Bytes) {
	s.do(func() {
		if process := s.clients[pid1]; process != nil {
			process.memory = memory
		}
	})
}

// enter changes the tenant's parking state as the fleet does, and returns the report once the state is acknowledged.
func (s *sleeper) enter(t *testing.T, state model.ParkState) Report {
	t.Helper()
	s.request(state)
	return s.awaitAcknowledged(t)
}

func (s *sleeper) request(state model.ParkState) {
	residual := s.Reports()["a"].Residual
	s.change("a", func(tenant *model.Tenant) {
		tenant.Parking = tenant.Parking.To(state, time.Now())
		if state == model.Parked {
			tenant.Parking.Residual = residual
		}
	})
}

func (s *sleeper) awaitAcknowledged(t *testing.T) Report {
	t.Helper()
	for range 6000 {
		time.Sleep(10 * time.Millisecond)
		if report := s.Reports()["a"]; report.Acknowledged == report.Parking.Token() {
			return report
		}
	}
	t.Fatalf("nothing was acknowledged for a minute: %+v", s.Reports()["a"])
	return Report{}
}

// expect ends the enforcer, and checks the calls that the server has had, and that the tenant was not stopped.
func (s *sleeper) expect(t *testing.T, calls ...string) {
	t.Helper()
	s.stop()
	if !slices.Equal(s.calls, calls) || len(s.violations) > 0 {
		t.Errorf("the calls were %q, and the violations %q", s.calls, s.violations)
	}
}

func TestServerParksAndWakesItselfWithOneCallEach(t *testing.T) {
	for name, test := range map[string]struct {
		mode          slice.Mode
		noCheckpoints bool
		unreachable   string
	}{
		"spatial":                           {mode: slice.Spatial},
		"temporal, beside a busy neighbour": {mode: slice.Temporal},
		"temporal, on an old driver":        {mode: slice.Temporal, noCheckpoints: true},
		"temporal, as another user":         {mode: slice.Temporal, unreachable: "it has another UID"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &sleeper{noCheckpoints: test.noCheckpoints}
			withSleeper(t, test.mode, s, func(t *testing.T) {
				s.do(func() { s.tenants["b"], s.clients[pid2] = temporal(700), &client{owner: "b"} })
				s.change("a", func(tenant *model.Tenant) { tenant.Unreachable = test.unreachable })
				for range 2 {
					time.Sleep(2 * time.Second)
					if report := s.enter(t, model.Draining); report.Unenforced != "" || report.GateError != test.unreachable {
						t.Errorf("while it drains, its report is %+v", report.Applied)
					}
					if report := s.enter(t, model.Saving); report.Refusal != "" || report.Residual != asleepMemory {
						t.Errorf("once it has saved, its report is %+v", report.Applied)
					}
					s.enter(t, model.Parked)
					time.Sleep(time.Minute)
					if report := s.enter(t, model.Waking); report.Refusal != "" || s.client(pid1).memory != awakeMemory {
						t.Errorf("once it has woken, its report is %+v", report.Applied)
					}
					s.enter(t, model.Awake)
				}
				before := s.client(pid1).locks
				time.Sleep(2 * time.Second)
				wantGated := test.mode == slice.Temporal && !test.noCheckpoints && test.unreachable == ""
				if gated := s.client(pid1).locks > before; gated != wantGated {
					t.Errorf("awake again, it is gated: %t", gated)
				}
				s.expect(t, sleepCall, wakeCall, sleepCall, wakeCall)
			})
		})
	}
}

func TestPathThatFailsIsRefusedOnceWithItsCause(t *testing.T) {
	status := func(code int) func(http.ResponseWriter, *http.Request) error {
		return func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "the server's\nown words", code)
			return nil
		}
	}
	for want, answer := range map[string]func(http.ResponseWriter, *http.Request) error{
		`answered 500 Internal Server Error, "the server's own words"`: status(http.StatusInternalServerError),
		"VLLM_SERVER_DEV_MODE=1":     status(http.StatusNotFound),
		"no credentials":             status(http.StatusUnauthorized),
		"redirects are not followed": status(http.StatusTemporaryRedirect),
		"got no answer: it is cut":   func(http.ResponseWriter, *http.Request) error { return errors.New("it is cut") },
		"did not answer within 12s": func(_ http.ResponseWriter, r *http.Request) error {
			<-r.Context().Done()
			return r.Context().Err()
		},
	} {
		for state, call := range map[model.ParkState]string{model.Saving: sleepCall, model.Waking: wakeCall} {
			s := &sleeper{answer: answer}
			withSleeper(t, slice.Temporal, s, func(t *testing.T) {
				s.enter(t, state)
				time.Sleep(time.Minute)
				if refusal := s.Reports()["a"].Refusal; !strings.Contains(refusal, want) {
					t.Errorf("%s: the refusal %q lacks %q", state, refusal, want)
				}
				s.expect(t, call)
			})
		}
	}
}

func TestResidualIsMeasuredOnceTheMemoryHasSettled(t *testing.T) {
	for name, test := range map[string]struct {
		// The server answers at once, and has the memory after once the delay is over.
		before, after, residual slice.Bytes
		delay                   time.Duration
		refusal                 string
	}{
		"freed after the answer": {before: awakeMemory, after: asleepMemory, delay: 3 * time.Second, residual: asleepMemory},
		"a tenth freed":          {before: awakeMemory, after: 720 * slice.MiB, residual: 720 * slice.MiB},
		"less freed":             {before: awakeMemory, after: 721 * slice.MiB, refusal: "held 800Mi of GPU memory before, and 721Mi after"},
		"nothing freed":          {before: 300 * slice.MiB, after: 300 * slice.MiB, refusal: "freed next to nothing"},
	} {
		s := &sleeper{}
		s.answer = func(http.ResponseWriter, *http.Request) error {
			time.AfterFunc(test.delay, func() { s.setMemory(test.after) })
			return nil
		}
		withSleeper(t, slice.Spatial, s, func(t *testing.T) {
			s.setMemory(test.before)
			report := s.enter(t, model.Saving)
			if report.Residual != test.residual || !strings.Contains(report.Refusal, test.refusal) || (report.Refusal == "") != (test.refusal == "") {
				t.Errorf("%s: the report is %+v", name, report.Applied)
			}
		})
	}
}

func TestParkingEndsAtOnceOnlyIfTheMemoryIsAsLowAsLastTime(t *testing.T) {
	s := &sleeper{}
	withSleeper(t, slice.Spatial, s, func(t *testing.T) {
		for _, round := range []struct {
			residual slice.Bytes
			atOnce   bool
		}{{asleepMemory, false}, {asleepMemory, true}, {2 * asleepMemory, false}} {
			s.answer = func(_ http.ResponseWriter, r *http.Request) error {
				s.setMemory(map[string]slice.Bytes{"/sleep": round.residual, "/wake_up": awakeMemory}[r.URL.Path])
				return nil
			}
			began := time.Now()
			report := s.enter(t, model.Saving)
			if took := time.Since(began); report.Residual != round.residual || (took < settleInterval) != round.atOnce {
				t.Errorf("in the round %+v, it took %s to report %+v", round, took, report.Applied)
			}
			for _, state := range []model.ParkState{model.Parked, model.Waking, model.Awake} {
				s.enter(t, state)
			}
		}
	})
}

func TestResidualThatNVMLCannotMeasureErrsOnTheHighSide(t *testing.T) {
	for name, s := range map[string]*sleeper{"its size is not available": {noSizes: true}, "its PID is another namespace's": {}} {
		withSleeper(t, slice.Spatial, s, func(t *testing.T) {
			s.do(func() { s.clients[pid1].owner = map[bool]string{true: "a"}[s.noSizes] })
			// Of the 1Gi that is booked, the card's free memory shows 300Mi to be freed, and then 700Mi.
			for before, want := range map[slice.Bytes]slice.Bytes{400 * slice.MiB: 724 * slice.MiB, awakeMemory: slice.MinMemory} {
				s.setMemory(before)
				if report := s.enter(t, model.Saving); report.Residual != want || report.Refusal != "" {
					t.Errorf("%s: from %s, the report is %+v", name, before, report.Applied)
				}
			}
			if report := s.enter(t, model.Saving); !strings.Contains(report.Refusal, "next to nothing") {
				t.Errorf("%s: with nothing freed, the report is %+v", name, report.Applied)
			}
		})
	}
}

func TestServerWithNoProcessOnTheGPUParksWithNoResidual(t *testing.T) {
	s := &sleeper{answer: func(http.ResponseWriter, *http.Request) error { return nil }}
	withSleeper(t, slice.Spatial, s, func(t *testing.T) {
		s.do(func() { clear(s.clients) })
		if report := s.enter(t, model.Saving); report.Refusal != "" || report.Residual != 0 {
			t.Errorf("%+v", report.Applied)
		}
	})
}

func TestParkedServerThatTakesMemoryAgainIsStopped(t *testing.T) {
	s := &sleeper{}
	withSleeper(t, slice.Spatial, s, func(t *testing.T) {
		s.enter(t, model.Saving)
		s.enter(t, model.Parked)
		s.setMemory(asleepMemory + residualTolerance)
		time.Sleep(5 * time.Second)
		s.setMemory(200 * slice.MiB)
		time.Sleep(2 * time.Second)
		s.stop()
		if len(s.violations) != 1 || !strings.HasPrefix(s.violations[0], "a: it used 200Mi of GPU memory while it was parked with 100Mi booked") {
			t.Error(s.violations)
		}
	})
}

func TestWakeByPathWaitsForTheMemoryThatItNeeds(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		s := &sleeper{}
		withSleeper(t, slice.Spatial, s, func(t *testing.T) {
			s.enter(t, model.Saving)
			s.enter(t, model.Parked)
			if restarts {
				s.stop()
				s.start(t)
			}
			s.do(func() { s.clients[pid2] = &client{memory: 300 * slice.MiB} })
			s.request(model.Waking)
			time.Sleep(5 * time.Second)
			early := s.client(pid1).memory != asleepMemory
			s.do(func() { delete(s.clients, pid2) })
			time.Sleep(2 * time.Second)
			if early || s.client(pid1).memory != awakeMemory {
				t.Errorf("after a restart: %t; it woke early: %t, and has %s", restarts, early, s.client(pid1).memory)
			}
			s.expect(t, sleepCall, wakeCall)
		})
	}
}

func TestNextEnforcerRepeatsACallThatWasUnderWay(t *testing.T) {
	s := &sleeper{}
	withSleeper(t, slice.Temporal, s, func(t *testing.T) {
		// Each call has its effect, but the enforcer that made it stops before the answer.
		for _, state := range []model.ParkState{model.Saving, model.Parked, model.Waking} {
			s.request(state)
			time.Sleep(time.Second / 2)
			s.stop()
			if refusal := s.Reports()["a"].Refusal; refusal != "" {
				t.Errorf("%s: an enforcer that stops has refused with %q", state, refusal)
			}
			s.start(t)
			report := s.awaitAcknowledged(t)
			if report.Refusal != "" || state == model.Saving && report.Residual != asleepMemory {
				t.Errorf("%s: the report is %+v", state, report.Applied)
			}
		}
		s.expect(t, sleepCall, sleepCall, wakeCall, wakeCall)
	})
}

func TestServerCallLimitGrowsWithMemoryAndEndsBeforeTheFleetGivesUp(t *testing.T) {
	for memory, want := range map[slice.Bytes]time.Duration{80 * slice.GiB: 170 * time.Second, 288 * slice.GiB: 4 * time.Minute} {
		stuck := model.Replica{Parking: model.Parking{}.To(model.Saving, time.Now())}
		limit := serverCallLimit(memory)
		if limit != want || stuck.ParkingFailed(time.Now().Add(limit+30*time.Second)) {
			t.Errorf("the limit for %s is %s", memory, limit)
		}
	}
}

func TestResidualOfAHiddenServerIsNotTakenForAStranger(t *testing.T) {
	parked := temporal(100)
	parked.Parking = model.Parking{State: model.Parked, Residual: slice.MinMemory}
	w := &workstation{card: &card{
		clients: map[int]*client{pid1: {memory: slice.MinMemory + slice.GiB}}, tenants: map[string]model.Tenant{"a": parked},
	}}
	if got := NewExternalMemoryMeter(&Driver{Library: w}, "GPU-a").Read(time.Now(), w.watch); got != slice.GiB {
		t.Errorf("others hold %s", got)
	}
}

func TestServerThatGivesUpItsContextToParkHasNotLostMPS(t *testing.T) {
	m := &machine{onGPU: []int{1}, replies: map[string]string{"get_server_list": "9", "get_client_list 9": "1"}}
	parked := model.Tenant{Booking: model.Booking{ParksByPath: true}, Parking: model.Parking{State: model.Parked}}
	monitor := mpsMonitor{driver: &Driver{Library: m}, mps: MPS{Control: m}, tenants: map[string]model.Tenant{"a": parked}}
	for range 4 {
		violations, err := monitor.checkMembership(t.Context(), time.Now(), func(int) string { return "a" })
		if err != nil || len(violations) > 0 {
			t.Fatal(violations, err)
		}
		m.onGPU, m.replies["get_client_list 9"] = nil, ""
	}
}
