package gpu

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// No real process has these.
const pid1, pid2, pid3, pid4 = 5000001, 5000002, 5000003, 5000004

// client is a process on the card. It is busy whenever it is not locked.
type client struct {
	owner  string
	state  ProcessState
	memory slice.Bytes
	// hangs makes Lock wait for it, and fails is the call that would take it from the first state to the second.
	hangs chan struct{}
	fails [2]ProcessState

	// calls counts the checkpoint calls that named the process, and locks counts the calls that paused it.
	calls  int
	locks  int
	since  time.Time
	worked time.Duration
}

// card is a GPU, its driver and a back end, in simulated time.
type card struct {
	Library
	nvml.Device
	*Enforcer
	stop func()

	mu         sync.Mutex
	clients    map[int]*client
	tenants    map[string]model.Tenant
	violations []string
}

func (c *card) do(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *card) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) { return c, nvml.SUCCESS }

func (c *card) GetComputeRunningProcesses() (infos []nvml.ProcessInfo, _ nvml.Return) {
	c.do(func() {
		for pid, p := range c.clients {
			if p.state != Checkpointed {
				infos = append(infos, nvml.ProcessInfo{Pid: uint32(pid), UsedGpuMemory: uint64(p.memory)})
			}
		}
	})
	return infos, nvml.SUCCESS
}

func (c *card) GetMPSComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return c.GetComputeRunningProcesses()
}

func (c *card) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	memory := nvml.Memory_v2{Free: 1 << 30}
	infos, _ := c.GetComputeRunningProcesses()
	for _, info := range infos {
		memory.Free -= info.UsedGpuMemory
	}
	return memory, nvml.SUCCESS
}

func (*card) GetProcessUtilization(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
	return nil, nvml.ERROR_NOT_SUPPORTED
}

func (c *card) State(pid int) (state ProcessState, err error) {
	c.do(func() {
		if err = os.ErrNotExist; c.clients[pid] != nil {
			c.clients[pid].calls++
			state, err = c.clients[pid].state, nil
		}
	})
	return state, err
}

func (c *card) move(pid int, from, to ProcessState) (err error) {
	c.do(func() {
		p := c.clients[pid]
		if p != nil {
			p.calls++
		}
		if p == nil || p.state != from || p.fails == [2]ProcessState{from, to} {
			err = errors.New("the driver says no")
			return
		}
		if from == Running && !p.since.IsZero() {
			p.locks, p.worked = p.locks+1, p.worked+time.Since(p.since)
		}
		p.state, p.since = to, time.Now()
	})
	return err
}

func (c *card) Lock(pid int, _ time.Duration) error {
	if hangs := c.client(pid).hangs; hangs != nil {
		<-hangs
	}
	return c.move(pid, Running, Locked)
}
func (c *card) Unlock(pid int) error     { return c.move(pid, Locked, Running) }
func (c *card) Checkpoint(pid int) error { return c.move(pid, Locked, Checkpointed) }
func (c *card) Restore(pid int) error    { return c.move(pid, Checkpointed, Locked) }

func (c *card) client(pid int) (p client) {
	c.do(func() {
		if c.clients[pid] != nil {
			p = *c.clients[pid]
		}
	})
	return p
}

func (c *card) watch() (watch TenantSnapshot) {
	c.do(func() { watch.Tenants = maps.Clone(c.tenants) })
	watch.Owner = func(pid int) string { return c.client(pid).owner }
	watch.Stop = func(s Violation) {
		c.do(func() {
			c.violations = append(c.violations, s.Replica+": "+s.Text)
			maps.DeleteFunc(c.clients, func(_ int, p *client) bool { return p.owner == s.Replica })
		})
	}
	return watch
}

func (c *card) start(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	c.Enforcer = NewEnforcer(&Driver{Library: c, Checkpoints: c}, Daemon{}, slog.New(slog.DiscardHandler), c.watch, func() {})
	c.stop = func() { cancel(); running.Wait() }
	running.Go(func() { c.Run(ctx) })
	t.Cleanup(c.stop)
}

// setParking changes a tenant's parking state, and returns what the enforcer has done about it a few seconds later.
func (c *card) setParking(id string, state model.ParkState) (obeyed bool, refusal string) {
	var parking model.Parking
	c.do(func() {
		tenant := c.tenants[id]
		tenant.Parking = tenant.Parking.To(state, time.Now())
		c.tenants[id], parking = tenant, tenant.Parking
	})
	c.Poke()
	time.Sleep(3 * time.Second)
	report := c.Reports()[id]
	return report.Acknowledged == parking.Token(), report.Refusal
}

func temporal(request slice.Share) model.Tenant {
	return model.Tenant{Booking: model.Booking{Size: slice.Size{Compute: request, Memory: slice.GiB}, Limit: slice.Whole, Mode: slice.Temporal, Parkable: true}}
}

func withCard(t *testing.T, clients map[int]*client, test func(t *testing.T, c *card)) {
	synctest.Test(t, func(t *testing.T) {
		c := &card{clients: clients, tenants: map[string]model.Tenant{"a": temporal(300), "b": temporal(700), "loading": temporal(0)}}
		c.start(t)
		test(t, c)
	})
}

func TestGateCoversEveryProcessAndResumesThemWhenItStops(t *testing.T) {
	withCard(t, map[int]*client{pid1: {owner: "a"}, pid2: {owner: "b"}}, func(t *testing.T, c *card) {
		time.Sleep(time.Second)
		c.do(func() { c.clients[pid3] = &client{owner: "a"} })
		time.Sleep(99 * time.Second)
		given := c.Reports()["a"].TurnTime.Seconds()
		c.stop()
		for pid, want := range map[int]float64{pid1: 30, pid2: 70, pid3: 30} {
			if p := c.client(pid); math.Abs(p.worked.Seconds()-want) > 1 || p.state != Running || math.Abs(given-30) > 1 {
				t.Errorf("process %d: %+v, and a was given %.1f s", pid, p, given)
			}
		}
	})
}

func TestProcessThatHangsOrEndsDoesNotStallTheGateAndAReusedPIDIsNotPaused(t *testing.T) {
	withCard(t, map[int]*client{pid1: {owner: "a"}, pid2: {owner: "b"}, pid3: {owner: "a"}}, func(t *testing.T, c *card) {
		time.Sleep(1550 * time.Millisecond)
		hangs := make(chan struct{})
		defer close(hangs)
		c.do(func() { c.clients[pid3] = &client{since: time.Now()} })
		time.Sleep(2 * time.Second)
		c.do(func() { c.clients[pid1].hangs = hangs })
		time.Sleep(20 * time.Second)
		if b, unrelated := c.client(pid2), c.client(pid3); b.locks < 150 || b.worked < 15*time.Second || unrelated.locks > 0 {
			t.Errorf("the neighbour is %+v, and the stranger %+v", b, unrelated)
		}
	})
}

func TestReplicaThatCannotBePausedIsReported(t *testing.T) {
	withCard(t, map[int]*client{pid1: {owner: "a", fails: [2]ProcessState{Running, Locked}}, pid2: {owner: "b"}}, func(t *testing.T, c *card) {
		if time.Sleep(2 * time.Second); c.Reports()["a"].GateError != "the driver says no" || c.Reports()["b"].GateError != "" {
			t.Errorf("%+v", c.Reports())
		}
	})
}

func TestNextEnforcerResumesWhatWasPausedAndWakesWhatWasParked(t *testing.T) {
	parked := os.Getpid() // A parked process is found in /proc.
	withCard(t, map[int]*client{parked: {owner: "a"}, pid2: {owner: "b"}}, func(t *testing.T, c *card) {
		obeyed, _ := c.setParking("a", model.Saving)
		c.stop()
		c.do(func() { c.clients[pid2].state = Locked })
		c.start(t)
		if time.Sleep(time.Second); !obeyed || c.client(parked).state != Checkpointed || c.client(pid2).state != Running {
			t.Fatalf("obeyed is %t, with %+v and %+v", obeyed, c.client(parked), c.client(pid2))
		}
		if obeyed, _ := c.setParking("a", model.Waking); !obeyed || c.client(parked).state == Checkpointed {
			t.Errorf("obeyed is %t, with %+v", obeyed, c.client(parked))
		}
	})
}

func TestFailedLockIsUndoneAndAFailedWakeRestarts(t *testing.T) {
	withCard(t, map[int]*client{
		pid1: {owner: "a"}, pid2: {owner: "a", fails: [2]ProcessState{Running, Locked}}, pid3: {owner: "b", fails: [2]ProcessState{Checkpointed, Locked}},
	}, func(t *testing.T, c *card) {
		if obeyed, refusal := c.setParking("a", model.Saving); !obeyed || refusal == "" || c.client(pid1).state != Running || c.client(pid2).state != Running {
			t.Errorf("obeyed is %t, the refusal %q, with %+v", obeyed, refusal, c.client(pid1))
		}
		c.setParking("b", model.Saving)
		obeyed, refusal := c.setParking("b", model.Waking)
		if c.stop(); !obeyed || refusal != "it could not be woken: the driver says no" || strings.Join(c.violations, "") != "b: it could not be woken: the driver says no" {
			t.Errorf("obeyed is %t, the refusal %q, after %q", obeyed, refusal, c.violations)
		}
	})
}

func TestFailedCheckpointRestartsTheReplicaOnceItsRefusalIsStored(t *testing.T) {
	withCard(t, map[int]*client{pid1: {owner: "a", fails: [2]ProcessState{Locked, Checkpointed}}}, func(t *testing.T, c *card) {
		obeyed, refusal := c.setParking("a", model.Saving)
		if p := c.client(pid1); !obeyed || !strings.Contains(refusal, "unsound") || !c.Reports()["a"].NeedsRestart || p.state != Locked {
			t.Errorf("obeyed is %t, the refusal %q, with %+v", obeyed, refusal, p)
		}
		c.setParking("a", model.Waking)
		c.stop()
		if strings.Join(c.violations, "") != "a: it could not be parked: the driver says no" || c.Reports()["a"].NeedsRestart {
			t.Errorf("%q were stopped, and the report is %+v", c.violations, c.Reports()["a"])
		}
	})
}

func TestClientOfMPSAtItsCapHasSlack(t *testing.T) {
	withCard(t, map[int]*client{}, func(t *testing.T, c *card) {
		for _, id := range []string{"a", "b"} {
			c.change(id, func(tenant *model.Tenant) { tenant.Booking.Mode = slice.Spatial })
		}
		time.Sleep(time.Second)
		c.do(func() {
			c.clients[pid1] = &client{owner: "a", memory: 1152 * slice.MiB}
			c.clients[pid2] = &client{owner: "b", memory: 1153 * slice.MiB}
		})
		time.Sleep(3 * time.Second)
		c.stop()
		if len(c.violations) != 1 || !strings.HasPrefix(c.violations[0], "b: it went over its GPU memory") {
			t.Error(c.violations)
		}
	})
}

func TestProcessesThatTogetherPassTheCapAreStopped(t *testing.T) {
	withCard(t, map[int]*client{
		pid1: {owner: "a", memory: 600 * slice.MiB}, pid2: {owner: "a", memory: 600 * slice.MiB}, pid3: {owner: "b", memory: slice.GiB}, pid4: {memory: 9 * slice.GiB},
	}, func(t *testing.T, c *card) {
		time.Sleep(2 * time.Second)
		if c.stop(); strings.Join(c.violations, "") != "a: it went over its GPU memory: its peak was 1200Mi, and its cap is 1Gi; raise kubeshare/gpu_mem" {
			t.Error(c.violations)
		}
	})
}

func TestWakeWaitsForTheMemoryThatItNeeds(t *testing.T) {
	withCard(t, map[int]*client{pid1: {owner: "a", memory: 600 * slice.MiB}}, func(t *testing.T, c *card) {
		c.setParking("a", model.Saving)
		c.do(func() { c.clients[pid2] = &client{memory: 600 * slice.MiB} })
		early, _ := c.setParking("a", model.Waking)
		c.do(func() { delete(c.clients, pid2) })
		if time.Sleep(time.Second); early || c.client(pid1).state != Running {
			t.Errorf("early is %t, with %+v", early, c.client(pid1))
		}
	})
}

func (c *card) change(id string, change func(*model.Tenant)) {
	c.do(func() {
		tenant := c.tenants[id]
		change(&tenant)
		c.tenants[id] = tenant
	})
	c.Poke()
}

func TestUnreachableTenantIsLeftAloneAndRefusesToPark(t *testing.T) {
	const why = "it has another UID; run the provider as root"
	withCard(t, map[int]*client{pid1: {owner: "a", fails: [2]ProcessState{Running, Locked}}, pid2: {owner: "b"}}, func(t *testing.T, c *card) {
		time.Sleep(2 * time.Second)
		c.change("a", func(tenant *model.Tenant) { tenant.Unreachable = why })
		time.Sleep(time.Second)
		callsBefore := c.client(pid1).calls
		obeyed, refusal := c.setParking("a", model.Saving)
		report := c.Reports()["a"]
		if !obeyed || refusal != why || report.Unenforced != why || report.GateError != "" {
			t.Errorf("obeyed is %t, with %+v", obeyed, report)
		}
		c.stop()
		if calls := c.client(pid1).calls - callsBefore; calls != 0 || len(c.violations) > 0 {
			t.Errorf("the driver got %d more calls for it, and %q were stopped", calls, c.violations)
		}
	})
}
