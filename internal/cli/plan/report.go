package plan

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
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
	// Needed is how many GPUs everything would take. It is nil if no number of GPUs like the target's would be enough.
	Needed *Needed `json:"needed"`
	problems
	// missing counts the required replicas that would find no room.
	missing          int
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
}

// Replica is a replica that would be placed.
type Replica struct {
	// GPU is an index into Report.GPUs. It is nil for a replica that uses no GPU.
	GPU *int `json:"gpu"`
	slice.Size
	// Parked says that the replica would be parked in host memory, and take turns on the GPU with other replicas.
	Parked bool `json:"parked,omitempty"`
}

// Loss is the number of replicas that a deployed function would lose.
type Loss struct {
	Function string `json:"function"`
	Replicas int    `json:"replicas"`
}

func (p *planner) report(o outcome) Report {
	r := Report{
		GPUs: o.Usage, Needed: p.needed(o), Functions: []Function{}, Preempted: []Loss{},
		problems: p.problems, missing: p.missing(o), defaultNamespace: p.DefaultNamespace,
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
		}
		for _, placed := range o.placed(w) {
			replica := Replica{Parked: placed.Parking.State == model.Parked}
			if b := placed.Booking; b != nil {
				replica.GPU, replica.Size = index[b.GPUs.First()], b.Size
			}
			f.Replicas = append(f.Replicas, replica)
		}
		f.Waiting = w.Count.Replicas - len(f.Replicas)
		r.Functions = append(r.Functions, f)
	}
	for _, f := range p.others {
		lost := min(f.Count.Replicas, p.replicaCounts[f.Ref]) - o.Statuses[f.Ref].Running
		if lost > 0 && function.Expiry(f.Annotations).IsZero() {
			r.Preempted = append(r.Preempted, Loss{Function: f.String(), Replicas: lost})
		}
	}
	r.OK = r.Err() == nil
	return r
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

// Write prints a table of the replicas, a table of the GPUs, and a summary.
func (r Report) Write(w io.Writer) error {
	if len(r.Functions) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FUNCTION\tREPLICA\tSLICE\tGOES TO")
	for _, f := range r.Functions {
		for i, replica := range f.Replicas {
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", r.name(f), i, f.Slice, replica.place())
		}
		for i := range f.Waiting {
			fmt.Fprintf(table, "%s\t%d\t%s\twaits\n", r.name(f), len(f.Replicas)+i, f.Slice)
		}
		if len(f.Replicas)+f.Waiting == 0 {
			fmt.Fprintf(table, "%s\t-\t%s\tstays at 0 replicas\n", r.name(f), f.Slice)
		}
	}
	fmt.Fprintln(table)
	view.WriteGPUs(table, r.GPUs)
	fmt.Fprintln(table)
	for _, f := range r.Functions {
		if f.Waiting > 0 {
			fmt.Fprintf(table, "%s: %s would wait: %s\n", r.name(f), view.Count(f.Waiting, "replica"), plain.Text(f.Reason))
		}
	}
	for _, loss := range r.Preempted {
		fmt.Fprintf(table, "%s would give up %s beyond its minimum\n", loss.Function, view.Count(loss.Replicas, "replica"))
	}
	fmt.Fprintln(table, r.verdict())
	return table.Flush()
}

// name returns a function's name, with its namespace unless that is the default.
func (r Report) name(f Function) string {
	if f.Namespace != r.defaultNamespace {
		return plain.Text(f.Name + "." + f.Namespace)
	}
	return f.Name
}

func (r Replica) place() string {
	switch {
	case r.GPU == nil:
		return "the CPU"
	case r.Parked:
		return fmt.Sprintf("GPU %d, parked", *r.GPU)
	}
	return fmt.Sprint("GPU ", *r.GPU)
}

func (r Report) verdict() string {
	all := "Everything"
	if len(r.Errors) > 0 {
		all = "All that is valid"
	}
	switch {
	case r.Needed == nil:
		return "More GPUs like these would not help."
	case r.missing == 0:
		return fmt.Sprintf("%s fits, on %d of %s.", all, r.Needed.GPUs, view.Count(len(r.GPUs), "GPU"))
	}
	var more []string
	for _, kind := range r.Needed.More {
		more = append(more, fmt.Sprintf("%d more with %s", kind.Count, kind.Memory))
	}
	return fmt.Sprintf("%s would fit on %s: %s.", all, view.Count(r.Needed.GPUs, "GPU"), strings.Join(more, " and "))
}
