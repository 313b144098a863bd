package control

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

var (
	epoch = time.Unix(1_000_000, 0)
	refF  = function.Ref{Name: "f", Namespace: "ns"}
)

// world is a back end, its routers and its metrics. Its state changes only when the test says so.
type world struct {
	*Loop
	t     *testing.T
	state State
	last  *Decision

	mu sync.Mutex
	// busy are the replicas on which a router has a call, by name.
	busy     map[string]bool
	loads    []model.Load
	failures []string
	passes   int
	counts   []int
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, busy: map[string]bool{}, state: State{Replicas: map[function.Ref][]model.Replica{}}}
	w.Loop = New(Config{
		Backend: w, Routers: w, Metrics: w, Counts: w, CPU: &CPUMeter{}, Scalers: &autoscale.Scalers{},
		Limits: function.DefaultLimits(), Log: slog.New(slog.DiscardHandler),
	})
	return w
}

func (w *world) Observe(context.Context, time.Time) (State, error) { return w.state, nil }
func (w *world) Apply(_ context.Context, d *Decision)              { w.last = d }

func (w *world) Loads(function.Ref) []model.Load {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.loads
}

func (w *world) Drained(_ context.Context, replicas []Drain) []Drain {
	return slices.DeleteFunc(slices.Clone(replicas), func(d Drain) bool { return w.busy[d.Name] })
}

func (w *world) Passed(fleet.Snapshot, fleet.Plan, time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.passes++
}

func (w *world) WriteFailed(kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, kind)
}

// StoreCount never ends before its deadline, as with an API server that hangs.
func (w *world) StoreCount(ctx context.Context, _ Function, count function.Count) (bool, error) {
	w.mu.Lock()
	w.counts = append(w.counts, count.Replicas)
	w.mu.Unlock()
	<-ctx.Done()
	return false, ctx.Err()
}

func (w *world) version(name, revision string, labels map[string]string) *Version {
	deployment := types.FunctionDeployment{Service: name, Namespace: "ns", Image: "image", Labels: &labels}
	spec, err := function.Parse(deployment, function.DefaultLimits())
	if err != nil {
		w.t.Fatal(err)
	}
	return &Version{Revision: revision, Spec: spec}
}

func (w *world) deploy(revision string, replicas int) *Function {
	w.state.Functions = []Function{{Ref: refF, ID: "id", Wanted: w.version("f", revision, nil), Count: function.Count{Replicas: replicas}}}
	return &w.state.Functions[0]
}

func (w *world) at(elapsed time.Duration) *Decision {
	w.AskRouters(w.t.Context())
	if err := w.PassAt(w.t.Context(), epoch.Add(elapsed)); err != nil {
		w.t.Fatal(err)
	}
	return w.last
}

func TestBackoffGrowsUntilItIsForgotten(t *testing.T) {
	at, version := time.UnixMilli, VersionID{Function: "id", Revision: "r"}
	var b backoffs
	for _, step := range []struct {
		ms      int64
		failure string
		want    fleet.StartBackoff
	}{
		{0, "", fleet.StartBackoff{}},
		{10, "first", fleet.StartBackoff{Reason: "first", Since: at(10)}},
		{200, "beside it", fleet.StartBackoff{Reason: "first", Since: at(10)}},
		{260, "", fleet.StartBackoff{}},
		{300, "second", fleet.StartBackoff{Reason: "second", Since: at(10)}},
		{799, "", fleet.StartBackoff{Reason: "second", Since: at(10)}},
		{70_000, "much later", fleet.StartBackoff{Reason: "much later", Since: at(70_000)}},
		{70_250, "", fleet.StartBackoff{}},
	} {
		if step.failure != "" {
			b.add(version, at(step.ms), step.failure, false)
		}
		if got := b.current(version, at(step.ms)); got != step.want {
			t.Errorf("at %d ms it is %+v, and not %+v", step.ms, got, step.want)
		}
	}
}

func TestBackoffLastsThroughAScaleAndEndsWithADeploy(t *testing.T) {
	w := newWorld(t)
	w.deploy("r1", 1)
	w.StartFailed(VersionID{Function: "id", Revision: "r1"}, "no quota", epoch)
	for _, replicas := range []int{0, 1, 3} {
		w.deploy("r1", replicas)
		if d := w.at(time.Millisecond); len(d.Start) > 0 || replicas > 0 && d.Statuses[refF].WhyWaiting != "no quota" {
			t.Errorf("scaled to %d: %+v", replicas, d.Plan)
		}
	}
	w.deploy("r2", 1)
	if d := w.at(time.Millisecond); len(d.Start) != 1 {
		t.Errorf("after a deploy: %+v", d.Plan)
	}
	w.state.Functions = nil
	w.at(2 * time.Minute)
	if left := len(w.backoffs.byVersion); left > 0 {
		t.Errorf("%d records outlive their function", left)
	}
}

func TestLastGoodVersionIsKeptOnceReadyAndBroughtBack(t *testing.T) {
	w := newWorld(t)
	f := w.deploy("r1", 1)
	w.state.Replicas[refF] = []model.Replica{{Name: "f-r1-0", Revision: "r1"}}
	if w.at(0).WantedIsLastGood(f) {
		t.Error("a version that is still starting counts as good")
	}
	w.state.Replicas[refF][0].Phase = model.Ready
	if !w.at(0).WantedIsLastGood(f) {
		t.Error("a ready version does not count as good")
	}

	good := f.Wanted
	f = w.deploy("r2", 1)
	f.LastGood, f.History = good, function.History{ReadyRevision: "r1", FailedRevision: "r2", Failure: "it crashed"}
	w.state.Replicas[refF] = nil
	d := w.at(time.Minute)
	if d.WantedIsLastGood(f) || len(d.Start) == 0 || f.Version(d.Start[0].Revision) != good {
		t.Errorf("after a failed update: %+v", d.Plan)
	}
	if pinned := PinnedRevisions("r2", f.History); !slices.Equal(pinned, []string{"r2", "r1"}) {
		t.Errorf("the pinned revisions are %q", pinned)
	}

	f.History.ReadyRevision = "r0"
	for _, start := range w.at(time.Minute).Start {
		if start.Revision != "r2" {
			t.Errorf("it starts %+v from a stored version that is not the last good one", start)
		}
	}
}

func TestReplicaIsDrainedWhenItsCallsOrItsTimeAreOver(t *testing.T) {
	w := newWorld(t)
	w.deploy("r1", 0)
	stopping := func(name string, deadline time.Time) model.Replica {
		return model.Replica{Name: name, Phase: model.Stopping, AwaitsDrain: true, DrainDeadline: deadline, CallTimeout: 20 * time.Second}
	}
	w.state.Replicas[refF] = []model.Replica{
		stopping("idle", time.Time{}), stopping("busy", time.Time{}), stopping("evicted", epoch.Add(5*time.Second)),
	}
	w.busy["busy"], w.busy["evicted"] = true, true
	w.at(0)
	w.deploy("r2", 0).Wanted.Spec.CallTimeout = time.Second // A later version's timeout does not cut the old calls short.
	for _, step := range []struct {
		seconds time.Duration
		want    string
	}{{1, "idle"}, {5, "idle evicted"}, {19, "idle evicted"}, {20, "idle busy evicted"}} {
		var names []string
		for _, drain := range w.at(step.seconds * time.Second).Drained {
			names = append(names, drain.Name)
		}
		if got := strings.Join(names, " "); got != step.want {
			t.Errorf("after %d s, %q are drained, and not %q", step.seconds, got, step.want)
		}
	}
}

func TestNewLeaderGivesAReplicaThatGivesWayTheRestOfItsTime(t *testing.T) {
	w := newWorld(t)
	w.deploy("r1", 0)
	w.state.Replicas[refF] = []model.Replica{{
		Name: "busy", Phase: model.Stopping, AwaitsDrain: true, DrainDeadline: epoch.Add(22 * time.Second), CallTimeout: 20 * time.Second,
		Parking: model.Parking{State: model.Draining, Since: epoch},
	}}
	w.busy["busy"] = true
	for _, seconds := range []time.Duration{10, 19, 20} {
		if drained := len(w.at(seconds*time.Second).Drained) > 0; drained != (seconds == 20) {
			t.Errorf("after %d s, drained is %v", seconds, drained)
		}
	}
}

func TestEachParkingIsDrainedAnew(t *testing.T) {
	w := newWorld(t)
	observe := func(since time.Duration) bool {
		parking := model.Parking{State: model.Draining, Since: epoch.Add(since)}
		w.state.Replicas[refF] = []model.Replica{{Name: "r", Phase: model.Ready, Parking: parking}}
		return w.at(since).Replicas[refF][0].Drained
	}
	if got := []bool{observe(0), observe(0), observe(time.Second)}; !slices.Equal(got, []bool{false, true, false}) {
		t.Errorf("drained: %v", got)
	}
}

func TestTargetOffersUnconfirmedReplicasOnlyWhereNoneIsReady(t *testing.T) {
	replicas := []model.Replica{
		{Name: "silent", LastSeenReady: true},
		{Name: "silent and parked", LastSeenReady: true, Parking: model.Parking{State: model.Parked}},
		{Name: "starting"},
		{Name: "stopping", Phase: model.Stopping},
		{Name: "ready", Phase: model.Ready, Booking: &model.Booking{Parkable: true}, Parking: model.Parking{State: model.Draining}},
	}
	limits := function.DefaultLimits()
	for count, want := range map[int]model.Endpoint{4: {Name: "silent", NodeMayBeLost: true}, 5: {Name: "ready", GivesWay: true, Parked: true}} {
		target := Target(&Function{WhyInvalid: "a typo"}, function.Status{}, replicas[:count], nil, limits)
		if !slices.Equal(target.Endpoints, []model.Endpoint{want}) || target.CallSettings != limits.DefaultCallSettings() {
			t.Errorf("of %d replicas: %+v", count, target)
		}
	}
}

func TestCountThatCannotBeStoredDelaysNoOtherFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		for i, name := range []string{"a", "b"} {
			w.state.Functions = append(w.state.Functions, Function{
				Ref: function.Ref{Name: name}, ID: name, Autoscaled: true, Count: function.Count{Replicas: 1},
				Wanted: w.version(name, "r", map[string]string{function.LabelMin: strconv.Itoa(i + 2)}),
			})
		}
		ctx, end := context.WithTimeout(t.Context(), WriteTimeout+5*time.Second)
		defer end()
		if err := w.Run(ctx); err != nil {
			t.Fatal(err)
		}
		slices.Sort(w.counts)
		if !slices.Equal(w.counts, []int{2, 2, 3, 3}) || !slices.Equal(w.failures, []string{"count", "count"}) || w.passes < 2 {
			t.Errorf("in %d passes it stored %v, and counted the failures %q", w.passes, w.counts, w.failures)
		}
	})
}
