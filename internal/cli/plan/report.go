package plan

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Report says what a deploy would do. Scripts read its JSON, so fields may be added but never changed.
type Report struct {
	// OK says that everything is valid, and fits.
	OK        bool          `json:"ok"`
	Functions []Function    `json:"functions"`
	GPUs      []model.Usage `json:"gpus"`
	// Preempted lists the deployed functions whose extra replicas (those above the minimum) would be preempted.
	Preempted []Loss `json:"makeWay"`
	// Moved lists the deployed functions, other than those in the files, that would have replicas replaced on other GPUs.
	Moved []Loss `json:"moved,omitempty"`
	// Unloaded lists the deployed functions, other than those in the files, that would be parked or stopped to give way.
	Unloaded []Unload `json:"unloaded,omitempty"`
	// Needed is how many GPUs everything would take. It is nil if no number of GPUs like the target's would be enough.
	Needed *Needed `json:"needed"`
	// Parking is the host memory that parking would take. It is nil if nothing could park.
	Parking *Parking `json:"parking,omitempty"`
	problems
	// missing counts the required replicas that would find no room.
	missing int
	// partial says that the plan leaves out something invalid.
	partial          bool
	defaultNamespace string
}

// Function is where one function's replicas would go.
type Function struct {
	File      string    `json:"file"`
	Name      string    `json:"name"`
	Namespace string    `json:"namespace"`
	Slice     string    `json:"slice"`
	Replicas  []Replica `json:"replicas"`
	// Waiting counts the replicas that would find no room.
	Waiting int `json:"waiting"`
	// Reason says why those replicas would wait.
	Reason string `json:"reason,omitempty"`
	// Stopped counts the replicas that would be stopped until they are called. They take turns with other models.
	Stopped int `json:"stopped,omitempty"`
	// Place is where the model would be. It is set only for a function that gives way.
	Place function.Place `json:"place,omitempty"`
	// NextCallSeconds is how long the provider last took to wake or load a model that would be parked or stopped.
	// It is 0 where that is not known.
	NextCallSeconds float64 `json:"nextCallSeconds,omitempty"`
	// HostMemory is the host memory that the function's parked replicas would take.
	HostMemory slice.Bytes `json:"hostMemory,omitempty"`
	// Memory is how the estimate for an engine adds up. It is nil for any other function, and on the CPU.
	Memory *weights.Need `json:"memory,omitempty"`
	// keptOut says that the function gives way but would get no turn, which one of the report's errors explains.
	keptOut bool
}

// Replica is a replica that would be placed.
type Replica struct {
	// GPU is an index into Report.GPUs. It is nil for a replica that uses no GPU.
	GPU *int `json:"gpu"`
	// GPUs has all the indexes for a replica on several GPUs, of which GPU is the first.
	GPUs []int `json:"gpus,omitempty"`
	// Size is what the replica would book on each of its GPUs.
	slice.Size
	// Parked says that the replica would be parked in host memory, and take turns on the GPU with other replicas.
	Parked bool `json:"parked,omitempty"`
}

// Loss is the number of replicas that a deployed function would lose, or have moved.
type Loss struct {
	Function string `json:"function"`
	Replicas int    `json:"replicas"`
}

// Unload is a deployed function that would give way.
type Unload struct {
	Function string `json:"function"`
	// Place is where the model would then be.
	Place function.Place `json:"place"`
}

func (p *planner) report(o outcome) Report {
	r := Report{
		GPUs: o.Usage, Needed: p.needed(o), Parking: p.parking(o), Functions: []Function{}, Preempted: []Loss{},
		missing: p.missing(o), partial: len(p.Errors) > 0, defaultNamespace: p.DefaultNamespace,
	}
	index := make(map[string]*int, len(o.Usage))
	for i, gpu := range o.Usage {
		index[gpu.UUID] = &i
	}
	for _, w := range p.wanted {
		f := Function{
			File: w.File, Name: w.Name, Namespace: w.Namespace, Slice: "CPU", Replicas: []Replica{},
			Reason: o.Statuses[w.Ref].WhyWaiting,
		}
		if w.parsed.Slice != nil {
			f.Slice = w.parsed.Slice.String()
			if defaults := w.parsed.Defaults; defaults != nil {
				f.Memory = defaults.Memory
			}
		}
		for _, placed := range o.placed(w) {
			f.Replicas = append(f.Replicas, replicaOf(&placed, index))
		}
		f.Stopped = o.stopped(w)
		f.Waiting = w.Count.Replicas - len(f.Replicas) - f.Stopped
		f.keptOut = o.keptOut(&w.Function)
		if f.keptOut {
			p.fail(w.source, fmt.Errorf("it could never be loaded: it %s", f.Reason))
		} else if w.parsed.GivesWay() {
			f.setPlace(o.Statuses[w.Ref], p.deployed[w.Ref].Residency)
		}
		r.Functions = append(r.Functions, f)
	}
	for _, f := range p.others {
		p.reportOther(&r, &f, o)
	}
	r.problems = p.problems
	r.OK = r.Err() == nil
	return r
}

// replicaOf describes a placed replica. The index has each GPU's position in Report.GPUs, by its UUID.
func replicaOf(placed *model.Replica, index map[string]*int) Replica {
	replica := Replica{Parked: placed.Parking.State == model.Parked}
	booking := placed.Booking
	if booking == nil {
		return replica
	}
	replica.GPU, replica.Size = index[booking.GPUs.First()], booking.Size
	for _, uuid := range booking.GPUs {
		if position := index[uuid]; position != nil && booking.OnSeveralGPUs() {
			replica.GPUs = append(replica.GPUs, *position)
		}
	}
	return replica
}

// reportOther adds what the deploy would do to a function that is not in the files.
func (p *planner) reportOther(r *Report, f *control.Function, o outcome) {
	before, after := p.deployed[f.Ref], o.Statuses[f.Ref]
	lost := min(f.Count.Replicas, p.replicaCounts[f.Ref]) - after.Running
	if givesWay(f) {
		lost = min(lost, before.Extra)
	}
	if lost > 0 && function.Expiry(f.Annotations).IsZero() {
		r.Preempted = append(r.Preempted, Loss{Function: f.String(), Replicas: lost})
	}
	if moved := p.moved(f, o); moved > 0 {
		r.Moved = append(r.Moved, Loss{Function: f.String(), Replicas: moved})
	}
	hadItsTurns := before.LoadsOnCall() || before.State == function.ScaledToZero || p.replicaCounts[f.Ref] > 0
	switch {
	case !hadItsTurns:
	case o.keptOut(f):
		p.fail(source{}, fmt.Errorf("%s, which is deployed, could never be loaded again: it %s", p.shortName(f.Ref), after.WhyWaiting))
	case givesWay(f) && after.Place != function.PlaceGPU && after.Place != before.Place && before.Place != "":
		r.Unloaded = append(r.Unloaded, Unload{Function: f.String(), Place: after.Place})
	}
}

// moved counts the replicas of a deployed, pinned function that the plan has started in the place of others.
func (p *planner) moved(f *control.Function, o outcome) int {
	if givesWay(f) {
		return 0
	}
	kept := 0
	for _, replica := range o.Replicas[f.Ref] {
		if replica.Created.Before(deployTime) && !replica.Lost {
			kept++
		}
	}
	return min(o.Statuses[f.Ref].Running, p.replicaCounts[f.Ref]) - kept
}

// shortName returns a function's name, with its namespace unless that is the default.
func (p *planner) shortName(ref function.Ref) string {
	if ref.Namespace == p.DefaultNamespace {
		return ref.Name
	}
	return ref.String()
}

// setPlace takes the place from the status at the end of the plan. The times come from what the provider has measured,
// since those in the status are of replicas that exist only in the plan.
func (f *Function) setPlace(status function.Status, measured function.Residency) {
	f.Place, f.HostMemory = status.Place, status.HostMemory
	switch f.Place {
	case function.PlaceParked:
		f.NextCallSeconds = measured.WakeTook.Seconds()
	case function.PlaceStopped:
		f.NextCallSeconds = measured.LoadTook.Seconds()
	}
}

// Err sums up why the report is not OK.
func (r Report) Err() error {
	switch {
	case len(r.Errors) > 0:
		return fmt.Errorf("the files have %s", view.Count(len(r.Errors), "error"))
	case r.missing > 0:
		return fmt.Errorf("%s would wait", view.Count(r.missing, "replica"))
	}
	return nil
}

// WriteProblems prints the warnings, and then the errors.
func (r Report) WriteProblems(w io.Writer) {
	for _, p := range r.Warnings {
		fmt.Fprintln(w, "warning:", p)
	}
	for _, p := range r.Errors {
		fmt.Fprintln(w, "error:", p)
	}
}

// Write prints a table of the replicas, tables of the GPUs and the host memory, and a summary.
func (r Report) Write(w io.Writer) error {
	if len(r.Functions) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.writeReplicas(table)
	fmt.Fprintln(table)
	r.writeMemorySums(table)
	view.WriteGPUs(table, r.GPUs)
	fmt.Fprintln(table)
	if r.Parking != nil {
		r.Parking.write(table)
	}
	for _, f := range r.Functions {
		if f.Waiting > 0 && !f.keptOut {
			fmt.Fprintf(table, "%s: %s would wait: %s\n", r.name(f), view.Count(f.Waiting, "replica"), plain.Text(f.Reason))
		}
	}
	for _, loss := range r.Preempted {
		fmt.Fprintf(table, "%s would give up %s beyond its minimum\n", loss.Function, view.Count(loss.Replicas, "replica"))
	}
	for _, moved := range r.Moved {
		fmt.Fprintf(table, "%s would have %s moved to other GPUs\n", moved.Function, view.Count(moved.Replicas, "replica"))
	}
	for _, unload := range r.Unloaded {
		fmt.Fprintf(table, "%s would be %s until its next call\n", unload.Function, unload.Place)
	}
	if r.Parking != nil && r.Parking.Short {
		fmt.Fprintln(table, r.Parking.shortage())
	}
	fmt.Fprintln(table, r.verdict())
	return table.Flush()
}

// writeReplicas prints a row for each replica. Where models take turns, a last column says what a call waits for.
func (r Report) writeReplicas(table io.Writer) {
	takesTurns := r.takesTurns()
	row := func(name, replica, size, place, nextCall string) {
		if takesTurns {
			place += "\t" + nextCall
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, replica, size, place)
	}
	row("FUNCTION", "REPLICA", "SLICE", "GOES TO", "NEXT CALL")
	for _, f := range r.Functions {
		var places []string
		for _, replica := range f.Replicas {
			places = append(places, replica.place())
		}
		places = append(places, slices.Repeat([]string{"stopped until called"}, f.Stopped)...)
		places = append(places, slices.Repeat([]string{"waits"}, f.Waiting)...)
		for i, place := range places {
			row(r.name(f), strconv.Itoa(i), f.Slice, place, view.NextCall(f.Place, f.NextCallSeconds))
		}
		if len(places) == 0 {
			row(r.name(f), "-", f.Slice, "stays at 0 replicas", "-")
		}
	}
}

// takesTurns tells whether any replica of the files' functions would be parked or stopped.
func (r Report) takesTurns() bool {
	return slices.ContainsFunc(r.Functions, func(f Function) bool {
		return f.Stopped > 0 || slices.ContainsFunc(f.Replicas, func(replica Replica) bool { return replica.Parked })
	})
}

// name returns a function's name, with its namespace unless that is the default.
func (r Report) name(f Function) string {
	if f.Namespace != r.defaultNamespace {
		return plain.Text(f.Name + "." + f.Namespace)
	}
	return f.Name
}

func (r Replica) place() string {
	if r.GPU == nil {
		return "the CPU"
	}
	place := fmt.Sprint("GPU ", *r.GPU)
	if len(r.GPUs) > 1 {
		numbers := make([]string, len(r.GPUs))
		for i, position := range r.GPUs {
			numbers[i] = strconv.Itoa(position)
		}
		place = "GPUs " + strings.Join(numbers, ",")
	}
	if r.Parked {
		place += ", parked"
	}
	return place
}

func (r Report) verdict() string {
	all := "Everything"
	if r.partial {
		all = "All that is valid"
	}
	switch {
	case r.Needed == nil:
		return "More GPUs like these would not help."
	case r.missing == 0 && !r.partial && len(r.Errors) > 0:
		return "The files fit, but leave no room for all that is deployed."
	case r.missing == 0 && r.takesTurns():
		return fmt.Sprintf("%s fits by taking turns, on %d of %s.", all, r.Needed.GPUs, view.Count(len(r.GPUs), "GPU"))
	case r.missing == 0:
		return fmt.Sprintf("%s fits, on %d of %s.", all, r.Needed.GPUs, view.Count(len(r.GPUs), "GPU"))
	}
	var more []string
	for _, kind := range r.Needed.More {
		more = append(more, kind.String())
	}
	return fmt.Sprintf("%s would fit on %s: %s.", all, view.Count(r.Needed.GPUs, "GPU"), strings.Join(more, " and "))
}
