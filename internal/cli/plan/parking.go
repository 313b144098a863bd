package plan

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Parking says how much host memory parking would take. It covers the deployed functions too.
type Parking struct {
	// Machines has what would be parked on each machine just after the deploy, and the machine's budget.
	Machines []overview.HostMemory `json:"machines"`
	// All is the host memory that it takes to park every replica that can park, on all machines together.
	All slice.Bytes `json:"all"`
	// Short says that the machines' budgets together are less than All.
	Short bool `json:"short"`
	// StoppedInstead names the functions that ask to be parked, and would be stopped as host memory is Short.
	StoppedInstead []string `json:"stoppedInstead"`
}

// parking sums up the host memory. It returns nil if no replica could park.
func (p *planner) parking(o outcome) *Parking {
	parking := &Parking{Machines: overview.HostMemoryOf(o.Usage), StoppedInstead: []string{}}
	var stopped []string
	for _, f := range p.functions() {
		if f.Wanted == nil || f.Wanted.Spec.Slice == nil || f.Wanted.Spec.Slice.ParkAfter == 0 {
			continue
		}
		lacking := f.Count.Replicas
		for _, r := range o.Replicas[f.Ref] {
			if r.Booking != nil && !r.Lost {
				parking.All += r.Booking.HostMemory()
				lacking--
			}
		}
		status := o.Statuses[f.Ref]
		lacking -= status.Waiting
		if lacking <= 0 || status.Residency.ParkError != "" {
			continue
		}
		if each := p.hostMemoryPerReplica(f.Wanted); each > 0 {
			parking.All += slice.Bytes(lacking) * each
			stopped = append(stopped, p.shortName(f.Ref))
		}
	}
	if parking.All == 0 {
		return nil
	}
	if budget := overview.TotalHostMemory(parking.Machines).Budget; budget != nil && *budget < parking.All {
		parking.Short = true
		parking.StoppedInstead = append(parking.StoppedInstead, stopped...)
	}
	return parking
}

// hostMemoryPerReplica returns the most host memory that parking one replica of a version takes, on any GPU that suits it.
func (p *planner) hostMemoryPerReplica(v *control.Version) (most slice.Bytes) {
	want := placement.Want{Ask: *v.Spec.Slice}
	for _, gpu := range p.kinds {
		hostMemory := want.Booking(gpu).HostMemory() * slice.Bytes(want.GPUs())
		if hostMemory > most && (want.UUID != "" || placement.CouldEverFit(p.poolOf(gpu, want.GPUs()), want.Ask) == nil) {
			most = hostMemory
		}
	}
	return most
}

// write prints a table of the machines that have parked replicas, followed by a blank line.
func (p *Parking) write(table io.Writer) {
	fmt.Fprintln(table, "HOST MEMORY\tPARKED")
	machines := slices.DeleteFunc(slices.Clone(p.Machines), func(m overview.HostMemory) bool { return m.Parked == 0 })
	if len(machines) == 0 {
		machines = []overview.HostMemory{overview.TotalHostMemory(p.Machines)}
	}
	for _, machine := range machines {
		name := plain.Text(machine.Node)
		if name == "" {
			name = "in all"
		}
		fmt.Fprintf(table, "%s\t%s\n", name, view.HostMemoryBar(machine))
	}
	fmt.Fprintln(table)
}

// shortage says what a lack of host memory leads to, and how much would do.
func (p *Parking) shortage() string {
	effect := "once more of them are idle, some would be stopped in place of parking"
	if len(p.StoppedInstead) > 0 {
		effect = listSome(p.StoppedInstead) + " would be stopped in place of parking"
	}
	remedy := fmt.Sprintf("--park-memory %s would park them all", p.All)
	if len(p.Machines) > 1 {
		remedy = fmt.Sprintf("to park them all, raise --park-memory until the nodes have %s together", p.All)
	}
	return fmt.Sprintf("Host memory does not hold every model that parks, so %s; %s.", effect, remedy)
}

// listSome joins the first few names, and counts the rest.
func listSome(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", plain.Text(strings.Join(names[:most], ", ")), len(names)-most)
	}
	return plain.Text(strings.Join(names, ", "))
}
