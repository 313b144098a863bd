package overview_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

// The reply is made of types that other packages own, and scripts depend on these names.
func TestReplyKeepsItsFields(t *testing.T) {
	const promised = `limits{replicas scaleDefaults oneMachine} defaultNamespace namespaces
gpus{uuid model node memory totalMemory simulated noMPS noGate whyNoGate unified heldByOthers parkMemory noParkMemory
fault unavailable lost noAgent booked{compute memory} parkedMemory replicas mode}
nodes{name labels taints} functions{deployment created replicas reason ahead floor floorSince extra state message whyWaiting revision code profile
calls{perSecond inflight waiting failed p50Seconds p99Seconds past{perSecond p99Seconds ready}} trouble}
replicas{function namespace name revision node created state restarts
booking{gpu compute memory mode tags{affinity antiAffinity exclusion} limit parks parksByPath} peakMemory usedMemory standing{rank flag rate trend perSecond inflight}} groups
live{time stepSeconds askEverySeconds used decisions{time function namespace from to reason} unheard}`
	if got := fields(reflect.TypeFor[overview.Fleet]()); got != strings.ReplaceAll(promised, "\n", " ") {
		t.Error(got)
	}
}

func TestReplicaThatLeavesWhileParkedHasNoBooking(t *testing.T) {
	for parking, keeps := range map[model.ParkState]bool{model.Awake: true, model.Saving: true, model.Parked: false} {
		r := model.Replica{Phase: model.Stopping, Booking: &model.Booking{}, Parking: model.Parking{State: parking}}
		if got := overview.ReplicaOf(function.Ref{}, r, 0); got.State != overview.Stopping || (got.Booking != nil) != keeps {
			t.Errorf("one that was %q is %+v", parking, got)
		}
	}
}

func TestReplicaThatCrashesIsNotShownAsStarting(t *testing.T) {
	for want, r := range map[overview.ReplicaState]model.Replica{
		overview.Starting: {Phase: model.Starting, Restarts: 1},
		overview.Failing:  {Phase: model.Starting, Problem: "it exited"},
		overview.Stopping: {Phase: model.Stopping, Problem: "it exited"},
	} {
		if got := overview.ReplicaOf(function.Ref{}, r, 0).State; got != want {
			t.Errorf("%+v is %s, and not %s", r, got, want)
		}
	}
}

func TestLargerFleetIsAskedLessOften(t *testing.T) {
	for replicas, want := range map[int]time.Duration{0: 2 * time.Second, 2500: 5 * time.Second, 14000: 20 * time.Second} {
		if got := (&overview.Fleet{Replicas: make([]overview.Replica, replicas)}).PollInterval(); got != want {
			t.Errorf("%d replicas give %s", replicas, got)
		}
	}
}

// fields leaves out the inside of types that are promised elsewhere.
func fields(t reflect.Type) string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || !strings.Contains(t.PkgPath(), "faas-slice") || strings.Contains(t.PkgPath(), "/apis/") {
		return ""
	}
	var names []string
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "-":
		case f.Anonymous:
			names = append(names, fields(f.Type))
		default:
			names = append(names, strings.TrimSuffix(name+"{"+fields(f.Type)+"}", "{}"))
		}
	}
	return strings.Join(names, " ")
}
