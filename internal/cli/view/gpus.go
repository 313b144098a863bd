package view

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"text/tabwriter"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// WriteGPUs adds a row for each GPU to a table, numbered from 0.
func WriteGPUs(table *tabwriter.Writer, gpus []model.Usage) {
	const width = 12
	fmt.Fprintln(table, "GPU\tMODEL\tBOOKED COMPUTE\tBOOKED MEMORY")
	for i, gpu := range gpus {
		fmt.Fprintf(table, "%d\t%s\t%s %s\t%s %s of %s\n", i, plain.Text(modelAndNode(gpu)),
			Bar(gpu.Booked.Compute.Fraction(), width), gpu.Booked.Compute,
			Bar(float64(gpu.Booked.Memory)/float64(gpu.Memory), width), gpu.Booked.Memory, gpu.Memory)
	}
}

func modelAndNode(gpu model.Usage) string {
	if gpu.Node != "" {
		return gpu.Model + " on " + gpu.Node
	}
	return gpu.Model
}

func (p renderer) gpus() *table {
	if len(p.GPUs) == 0 {
		return &table{heading: "No GPU is known, so only functions on the CPU can run."}
	}
	width := 20
	if p.narrow {
		width = 10
	}
	replicasOnGPU := map[string][]overview.Replica{}
	for _, r := range p.Replicas {
		if r.Booking == nil || r.State == overview.Parked {
			continue
		}
		for _, uuid := range r.Booking.GPUs {
			replicasOnGPU[uuid] = append(replicasOnGPU[uuid], r)
		}
	}
	t := newTable([]string{"GPU", "BOOKED COMPUTE", "BUSY", "BOOKED MEMORY", "USED"}, p.ifWide("MODE"), []string{"MODEL"})
	for _, gpu := range p.GPUs {
		var compute, memory []barSegment
		for _, r := range replicasOnGPU[gpu.UUID] {
			mark := cmp.Or(p.letterOf[r.Ref()], "?")
			compute = append(compute, barSegment{mark, r.Booking.Compute.Fraction()})
			memory = append(memory, barSegment{mark, float64(r.Booking.Memory) / float64(max(gpu.Memory, 1))})
		}
		// Whatever else is booked on the GPU belongs to functions that are not shown, or is what parked replicas still hold.
		compute = withRemainder(compute, gpu.Booked.Compute.Fraction())
		memory = withRemainder(memory, float64(gpu.Booked.Memory)/float64(max(gpu.Memory, 1)))
		busy, used := "-", "-"
		if use, reported := p.Live.Used[gpu.UUID]; reported {
			busy, used = fmt.Sprintf("%.0f%%", 100*use.Compute.Fraction()), use.Memory.String()
		}
		t.add(slices.Concat([]string{
			p.gpuLabels[gpu.UUID], fmt.Sprint(segmentedBar(compute, width), " ", gpu.Booked.Compute), busy,
			fmt.Sprintf("%s %s/%s", segmentedBar(memory, width), gpu.Booked.Memory, gpu.Memory), used,
		}, p.ifWide(cmp.Or(string(gpu.Mode), "-")), []string{gpu.Model})...)
	}
	return t
}

// labelOf names a booking's GPUs, with their node only once, as in "node1/0,1".
func (p renderer) labelOf(gpus model.GPUList) string {
	label := cmp.Or(p.gpuLabels[gpus.First()], "?")
	for _, uuid := range gpus[min(1, len(gpus)):] {
		label += "," + path.Base(cmp.Or(p.gpuLabels[uuid], "?"))
	}
	return label
}

// withRemainder appends a segment of "#" that brings the segments' fractions up to total.
func withRemainder(segments []barSegment, total float64) []barSegment {
	for _, p := range segments {
		total -= p.fraction
	}
	return append(segments, barSegment{"#", total})
}
