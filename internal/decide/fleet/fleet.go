// Package fleet is the one step that both back ends run: from a snapshot of functions, replicas and GPUs
// to the actions and statuses that follow. It is pure, and knows no back end.
package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Snapshot is everything that a back end sees at one moment.
type Snapshot struct {
	Now       time.Time
	Functions []Function
	// Replicas holds every replica that exists, also those of functions that are gone.
	Replicas map[function.Ref][]model.Replica
	GPUs     []model.GPU
	// Groups are as they were last stored.
	Groups []v1.FunctionGroup
	// OneByOne has the functions served as if each had been deployed before the next was known: by age, whatever their group's order.
	OneByOne bool
}

// Function is what is wanted of one function.
type Function struct {
	function.Ref
	Version
	function.History
	// Previous is the version of ReadyRevision, where that is not the wanted one and can still be started.
	Previous *Version
	// Of its Replicas, so many are Extra: beyond its minimum, so that they give way to other functions.
	Replicas, Extra int
	// Ahead says that they were woken for another function's call, and so give way to anybody's minimum.
	Ahead bool
	// Reason, where set, is why the count last changed.
	Reason  string
	Created time.Time
	// Invalid, where set, is why the function cannot be read. Its replicas then keep running, unless it is scaled down.
	Invalid string
	// Notes end up in the status.
	Notes []string
	// Loads has an entry for each router.
	Loads []model.Load
	// DrainLimit is how long a replica's calls are waited for before it is parked.
	DrainLimit time.Duration
	// Dependencies are those of its faas-slice/calls.
	Dependencies []string
	Speeds       speed.Results
	// Expiry is set for a temporary copy. It takes only room that nobody wants, and gives way to anybody.
	Expiry time.Time
	// ModelName is the name by which OpenAI clients call it.
	ModelName function.ModelName
}

// Version is what a replica of one revision needs.
type Version struct {
	Revision string
	// Slice is nil on the CPU.
	Slice *slice.Ask
	// OnNode, Mounts and Unbound narrow the nodes, as in placement.Want.
	OnNode, Mounts func(node string) bool
	Unbound        map[string]string
	// Attaches are its volumes that only one node can mount at a time.
	Attaches []string
	Backoff  StartBackoff
}

// StartBackoff keeps a version from starting replicas for now. The zero value does not.
type StartBackoff struct {
	// Reason is the failure, for the status, and Since is when its series of failures began.
	Reason string
	Since  time.Time
	// KeepsRoom says that the version is replacing replicas that ran, so younger functions must not take their room.
	KeepsRoom bool
}

// Start is a replica to create.
type Start struct {
	Function       function.Ref
	Name, Revision string
	// Booking is nil on the CPU, and otherwise on GPU.
	Booking *model.Booking
	GPU     model.GPU
	// Near names the functions that a replica on the CPU had best share a node with.
	Near []string
}

// Stop is a replica to drain and end.
type Stop struct {
	Function function.Ref
	Name     string
}

// Change is a replica whose booking or parking is to be stored anew.
type Change struct {
	Function function.Ref
	Name     string
	Booking  model.Booking
	Parking  model.Parking
	// Grows says that it takes more room, which must count from before it is stored.
	Grows bool
}

// Plan is what a back end should do and report.
type Plan struct {
	Start    []Start
	Stop     []Stop
	Change   []Change
	Statuses map[function.Ref]function.Status
	// Failing has the problem of each function whose failing replica had to make way. Its next one is to be held back.
	Failing map[function.Ref]string
	// Expired are the temporary copies to delete.
	Expired []function.Ref
	// Groups are those that the step went by.
	Groups group.Set
	// Usage counts the replicas to start as booked.
	Usage []model.Usage
	// Timed says that the mere passing of time may change a decision.
	Timed bool
}

// Admit refuses a function whose slice no known GPU could ever hold.
func Admit(f *function.Function, gpus []model.GPU) error {
	if f.Slice == nil {
		return nil
	}
	if err := placement.CouldHold(gpus, *f.Slice); err != nil {
		return refusal.Invalid("annotations: no GPU here could ever hold this slice: it %v", err)
	}
	return nil
}

// Step decides what to start and stop. Room that a stopping replica holds is not free until the replica is gone.
func Step(s Snapshot) Plan {
	room := &room{Room: placement.NewRoom(s.GPUs), attached: map[string]holders{}}
	room.listHolders(s.Replicas)
	for _, replicas := range s.Replicas {
		for _, r := range replicas {
			if r.Booking == nil || r.Phase == model.Ended {
				continue
			}
			now := *r.Booking
			now.Parked = r.Parking.State == model.Parked
			if room.Now.Book(now); r.Phase != model.Stopping || r.Lost {
				room.Later.Book(laterBooking(r))
			}
		}
	}
	deployed := make(map[function.Ref]bool, len(s.Functions))
	for _, f := range s.Functions {
		deployed[f.Ref], room.steps = true, append(room.steps, newStep(f, s.Replicas[f.Ref], room, s.Now))
	}
	groups := room.joinGroups(s.Groups, s.OneByOne)
	slices.SortFunc(room.steps, byAge)
	room.listResidents()
	room.resize()
	room.spread()
	room.replaceUnparkable()
	for _, step := range room.steps {
		step.compare()
	}
	slices.SortStableFunc(room.steps, byClaimToRoom)

	plan := Plan{Groups: groups, Failing: map[function.Ref]string{}, Statuses: make(map[function.Ref]function.Status, len(s.Functions))}
	for _, ref := range slices.SortedFunc(maps.Keys(s.Replicas), function.Ref.Compare) {
		if !deployed[ref] {
			gone := newStep(Function{Ref: ref}, s.Replicas[ref], room, s.Now)
			gone.compare()
			plan.stop(ref, gone.stop)
		}
	}
	room.takeTurns()
	room.shareOut()
	room.callOffDrains()
	for _, step := range room.steps {
		step.tryAgain()
		plan.Start = append(plan.Start, step.start...)
		plan.stop(step.Ref, step.stop)
		plan.Change = append(plan.Change, step.changes(s.Replicas[step.Ref])...)
		plan.Statuses[step.Ref] = step.status()
		plan.Timed = plan.Timed || room.timed || step.timed || step.isCopy()
		if step.isCopy() && s.Now.After(step.Expiry) {
			plan.Expired = append(plan.Expired, step.Ref)
		}
		if step.madeWay != "" {
			plan.Failing[step.Ref] = step.madeWay
		}
	}
	plan.noteLostNames(s.Functions)
	plan.Usage = room.Now.Usage()
	return plan
}

func (p *Plan) stop(ref function.Ref, replicas []model.Replica) {
	for _, r := range replicas {
		p.Stop = append(p.Stop, Stop{Function: ref, Name: r.Name})
	}
}

// byClaimToRoom puts the oldest function first, among those that are equally urgent.
func byClaimToRoom(a, b *step) int {
	return cmp.Or(cmp.Compare(a.urgency(), b.urgency()), byAge(a, b))
}

// byAge keeps a group's members together, in its order, at the age of the oldest.
func byAge(a, b *step) int {
	m, n := &a.member, &b.member
	return cmp.Or(m.since.Compare(n.since), m.Group.Compare(n.Group), cmp.Compare(m.Index, n.Index))
}

// laterBooking is a replica's booking once it has arrived where it is going.
func laterBooking(r model.Replica) model.Booking {
	later := *r.Booking
	later.Parked = r.Parking.Out() || r.Parking.State == model.Draining
	return later
}
