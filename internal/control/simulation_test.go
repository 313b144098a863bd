package control_test

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/workload"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// passDelay is the time from an event to the pass that it triggers.
	passDelay = time.Millisecond
	// pollEvery is how often the product polls the routers.
	pollEvery = 50 * time.Millisecond
	// pollAfterCallFor is how long after a call's end the simulation polls as the product does. In that time the call's
	// replica comes to count as idle.
	pollAfterCallFor = 150 * time.Millisecond
	// Where nothing happens, the simulation runs a pass every retryEvery while a call waits for room, and otherwise
	// every restEvery.
	retryEvery, restEvery = time.Second, 10 * time.Second
	// giveUpAfter is how long after the last arrival a run ends, though calls still wait.
	giveUpAfter = 15 * time.Minute
)

var simulationStart = time.Unix(1_000_000, 0).UTC()

// simulation runs the shipped control loop in simulated time. It is the loop's back end, and its only router.
// Each model is a function with one replica. The autoscaler does not run, so no function is scaled up or to zero.
type simulation struct {
	tb   testing.TB
	loop *control.Loop
	// now is the time since simulationStart, and events are what is yet to happen, the latest first.
	now    time.Duration
	events []event
	// nextPass is when the next pass runs. A pass that was scheduled for another time is left out.
	nextPass time.Duration
	// asking says that the routers are being polled about drains.
	asking bool

	machine workload.Machine
	state   control.State
	served  []*servedModel
	byRef   map[function.Ref]*servedModel
	// started counts the replicas that were started, and woken the wakes.
	started, woken int

	calls      []workload.Call
	waits      workload.Waits
	unanswered int
	// lastCallEnded is when a replica last finished its only call.
	lastCallEnded time.Duration
	// fault is the first thing that went wrong, which ends the run.
	fault error
}

type event struct {
	at time.Duration
	do func()
}

// newSimulation deploys the models on the machine. Those that can wake are parked by their servers' own calls.
func newSimulation(tb testing.TB, machine workload.Machine, models []workload.Model) *simulation {
	s := &simulation{tb: tb, machine: machine, byRef: map[function.Ref]*servedModel{}}
	s.loop = control.New(control.Config{
		Backend: s, Routers: s, Metrics: s, Scalers: &autoscale.Scalers{}, Limits: function.DefaultLimits(),
	})
	s.state.Replicas = map[function.Ref][]model.Replica{}
	for i, memory := range machine.GPUs {
		s.state.GPUs = append(s.state.GPUs, model.GPU{
			UUID: fmt.Sprint("gpu-", i), Model: "card", Memory: memory, TotalMemory: memory, ParkMemory: machine.HostMemory,
		})
	}
	for i, m := range models {
		spec := s.parse(fmt.Sprintf("m%03d", i), m)
		s.state.Functions = append(s.state.Functions, control.Function{
			Ref: spec.Ref, ID: spec.Name, Created: simulationStart.Add(time.Duration(i-len(models)) * time.Millisecond),
			Annotations: spec.Deployment.Annotations, Wanted: &control.Version{Revision: "r1", Spec: spec},
			Count: function.Count{Replicas: 1}, Autoscaled: true,
		})
		served := &servedModel{Model: m, ref: spec.Ref, endpoints: map[string]*endpoint{}}
		s.served = append(s.served, served)
		s.byRef[spec.Ref] = served
	}
	return s
}

func (s *simulation) parse(name string, m workload.Model) *function.Function {
	labels := map[string]string{function.LabelMax: "1"}
	annotations := map[string]string{slice.KeyMemory: m.Memory.String()}
	if m.Wake > 0 {
		annotations[slice.KeyParkAfter] = "24h" // A replica is parked only to make room.
		annotations[slice.KeyParkPath], annotations[slice.KeyWakePath] = "/sleep", "/wake_up"
	} else {
		labels[function.LabelZero] = "true"
	}
	spec, err := function.Parse(types.FunctionDeployment{
		Service: name, Namespace: "ns", Image: "image", Labels: &labels, Annotations: &annotations,
	}, function.DefaultLimits())
	if err != nil {
		s.tb.Fatal(err)
	}
	return spec
}

// run returns how long each call waited. It returns an error if a call is not answered or is cut short, or if any
// memory is overbooked at any moment.
func (s *simulation) run(calls []workload.Call) (workload.Waits, error) {
	s.calls, s.waits, s.unanswered = calls, make(workload.Waits, len(calls)), len(calls)
	s.after(calls[0].At, func() { s.arrive(0) })
	s.passIn(passDelay)
	for s.unanswered > 0 && s.fault == nil {
		if s.now > calls[len(calls)-1].At+giveUpAfter {
			return nil, fmt.Errorf("%d calls were never answered:\n%s", s.unanswered, s.describeWaiting())
		}
		next := s.events[len(s.events)-1]
		s.events, s.now = s.events[:len(s.events)-1], next.at
		next.do()
	}
	return s.waits, s.fault
}

func (s *simulation) fail(format string, args ...any) {
	s.fault = cmp.Or(s.fault, fmt.Errorf("at %s, %s", s.now, fmt.Sprintf(format, args...)))
}

func (s *simulation) time() time.Time { return simulationStart.Add(s.now) }

// after schedules an event. Events at the same time happen in the order in which they were scheduled.
func (s *simulation) after(delay time.Duration, do func()) {
	at := s.now + delay
	position := sort.Search(len(s.events), func(i int) bool { return s.events[i].at <= at })
	s.events = slices.Insert(s.events, position, event{at: at, do: do})
}

// passIn makes sure that a pass runs within the delay.
func (s *simulation) passIn(delay time.Duration) {
	due := s.now + delay
	if s.nextPass > 0 && s.nextPass <= due {
		return
	}
	s.nextPass = due
	s.after(delay, func() {
		if s.nextPass == due {
			s.pass()
		}
	})
}

// pass runs a pass and schedules the next. The product runs one every pollEvery while any call waits. To save time, the
// simulation runs fewer of those: see also passAtNextPoll.
func (s *simulation) pass() {
	s.nextPass = 0
	if err := s.loop.PassAt(s.tb.Context(), s.time()); err != nil {
		s.fail("a pass failed: %v", err)
	}
	s.askRouters()
	switch {
	case !slices.ContainsFunc(s.served, s.waitsForRoom):
		s.passIn(restEvery)
	case s.now-s.lastCallEnded < pollAfterCallFor:
		s.passAtNextPoll()
	default:
		s.passIn(retryEvery)
	}
}

// passAtNextPoll follows an event that triggers no pass in the product, but that its polling would notice.
func (s *simulation) passAtNextPoll() {
	if slices.ContainsFunc(s.served, s.waitsForRoom) {
		s.passIn(pollEvery - s.now%pollEvery)
	}
}

// waitsForRoom tells whether a model has waiting calls, and no replica that is on its way to them.
func (s *simulation) waitsForRoom(m *servedModel) bool {
	return len(m.queue) > 0 && !slices.ContainsFunc(s.state.Replicas[m.ref], func(r model.Replica) bool {
		return r.Phase == model.Starting || r.Phase == model.Ready && r.Parking.State == model.Waking
	})
}

// askRouters asks about the drains at once, and then every pollEvery until none is left.
func (s *simulation) askRouters() {
	if left := s.loop.AskRouters(s.tb.Context()); !left || s.asking {
		return
	}
	s.asking = true
	s.after(pollEvery, func() {
		s.asking = false
		s.askRouters()
	})
}

func (s *simulation) describeWaiting() (text string) {
	for _, m := range s.served {
		if len(m.queue) > 0 {
			text += fmt.Sprintf("%s (%s) has waited since %s: %s\n", m.ref, m.Memory, s.calls[m.queue[0]].At, m.status.Message())
		}
	}
	return text
}

// Passed implements control.Metrics.
func (*simulation) Passed(fleet.Snapshot, fleet.Plan, time.Duration) {}

// WriteFailed implements control.Metrics.
func (*simulation) WriteFailed(string) {}
