package overview_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// The reply is made of types that other packages own, and scripts depend on these names.
func TestReplyKeepsItsFields(t *testing.T) {
	const promised = `limits{replicas scaleDefaults oneMachine} defaultNamespace namespaces
gpus{uuid model node memory totalMemory links simulated noMPS noGate whyNoGate unified heldByOthers parkMemory noParkMemory
fault unavailable lost noAgent booked{compute memory} parkedMemory replicas mode} hostMemory{node parked budget}
nodes{name labels taints} functions{deployment created replicas reason ahead scaledDown floor floorSince extra state message whyWaiting
download{done total waits failure} place nextCallSeconds hostMemory residency{revision unloaded previousUnloaded scaledAt why crashed parkError parkFailedAt inUse loadTook wakeTook} revision code profile
calls{perSecond inflight waiting failed p50Seconds p99Seconds past{perSecond p99Seconds ready}} trouble}
replicas{function namespace name revision node created state restarts
booking{gpu compute memory mode tags{affinity antiAffinity exclusion} limit parks parksByPath} residual keepsHostMemory peakMemory usedMemory standing{rank flag rate trend perSecond inflight}} groups
live{time stepSeconds askEverySeconds used decisions{time function namespace from to reason} tokens{key function namespace input cached output lastMinute} moreTokens unheard}`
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

func TestOnlyAParkedReplicaHasAResidual(t *testing.T) {
	for parking, want := range map[model.ParkState]slice.Bytes{model.Awake: 0, model.Waking: 0, model.Parked: slice.GiB} {
		r := model.Replica{Phase: model.Ready, Booking: &model.Booking{}, Parking: model.Parking{State: parking, Residual: slice.GiB}}
		if got := overview.ReplicaOf(function.Ref{}, r, 0).Residual; got != want {
			t.Errorf("one that is %q has %s", parking, got)
		}
	}
}

func TestOnlyAQuickLoadIsAModelTakingItsTurn(t *testing.T) {
	for details, want := range map[function.Details]bool{
		{Place: function.PlaceGPU}: true,
		{}:                         false,
		{Place: function.PlaceGPU, StartingSince: time.Unix(1, 0)}:                   false,
		{Place: function.PlaceGPU, FailingReplicas: function.ReplicaNames{Count: 1}}: false,
	} {
		var f overview.Function
		f.SetStatus(function.Status{State: function.Starting, Details: details}, time.Unix(60, 0))
		if f.TakingItsTurn != want {
			t.Errorf("%+v gives %t", details, f.TakingItsTurn)
		}
	}
}

func TestGPUsOfANodeShareOneBudget(t *testing.T) {
	machines := overview.HostMemoryOf([]model.Usage{
		{GPU: model.GPU{Node: "b", ParkMemory: 32 * slice.GiB}, ParkedMemory: 4 * slice.GiB},
		{GPU: model.GPU{Node: "c"}, ParkedMemory: slice.GiB},
		{GPU: model.GPU{Node: "a", ParkMemory: 8 * slice.GiB, NoParkMemory: true}},
		{GPU: model.GPU{Node: "b", ParkMemory: 32 * slice.GiB}, ParkedMemory: 10 * slice.GiB},
	})
	got := fmt.Sprint(machines, overview.TotalHostMemory(machines[:2]), overview.TotalHostMemory(machines))
	if want := "[0Mi of 0Mi 14Gi of 32Gi 1Gi] 14Gi of 32Gi 15Gi"; got != want {
		t.Errorf("got %s, and not %s", got, want)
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
