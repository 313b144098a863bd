package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

func (p renderer) functions() *table {
	if len(p.Functions) == 0 {
		return &table{heading: "No function is deployed."}
	}
	ready := map[function.Ref]int{}
	for _, r := range p.Replicas {
		if r.State == overview.Ready || r.State == overview.Parked {
			ready[r.Ref()]++
		}
	}
	// Each character of a sparkline covers three points of the history.
	const pointsPerChar = 3
	t := newTable(
		[]string{"  FUNCTION", "STATE", "READY"}, p.ifWide("5 MIN"),
		p.ifTurns("NEXT CALL"), p.ifTurns(p.ifWide("HOST MEMORY")...),
		[]string{"CALLS/S"}, p.ifRoom("5 MIN"), []string{"QUEUE", "P99"}, p.ifWide("5 MIN", "P50"),
		[]string{"FAILED"},
	)
	t.extraRowsPerRound = 3
	for _, f := range p.Functions {
		c := f.Calls
		name := cmp.Or(p.letterOf[f.Ref()], " ") + " " + p.name(f.Ref())
		state, nextCall, hostMemory := string(f.State), NextCall(f.Place, f.NextCallSeconds), "-"
		if f.KeptOut() {
			nextCall = "no room"
		}
		if f.State == function.Ready && f.Place == function.PlaceParked {
			state = "Parked"
		}
		if f.HostMemory > 0 {
			hostMemory = f.HostMemory.String()
		}
		t.add(slices.Concat(
			[]string{name, state, fmt.Sprintf("%d/%d", ready[f.Ref()], f.Wanted())},
			p.ifWide(sparkline(c.History.Ready, pointsPerChar)),
			p.ifTurns(nextCall), p.ifTurns(p.ifWide(hostMemory)...),
			[]string{formatRate(c.PerSecond)}, p.ifRoom(sparkline(c.History.PerSecond, pointsPerChar)),
			[]string{fmt.Sprint(c.Waiting), formatSeconds(c.P99Seconds)},
			p.ifWide(sparkline(c.History.P99Seconds, pointsPerChar), formatSeconds(c.P50Seconds)),
			[]string{fmt.Sprint(c.Failed)},
		)...)
	}
	return t
}

func (p renderer) replicas() *table {
	if len(p.Replicas) == 0 {
		return nil
	}
	t := newTable(
		[]string{"REPLICA", "GPU", "SLICE"}, p.ifWide("USED", "RESTARTS", "IN FLIGHT"),
		[]string{"CALLS/S", "RATE"}, p.ifWide("TREND"),
		[]string{"RANK", "STATE"},
	)
	for _, r := range p.Replicas {
		gpu, used, rank := "-", "-", "-"
		size := "CPU"
		state := string(r.State)
		if b := r.Booking; b != nil {
			gpu = p.labelOf(b.GPUs)
			size = fmt.Sprintf("%s, %s", b.Compute, b.Memory)
			if b.OnSeveralGPUs() {
				size = fmt.Sprintf("%d x %s", len(b.GPUs), b.Memory)
			}
			if _, reported := p.Live.Used[b.GPUs.First()]; reported {
				used = r.UsedMemory.String()
			}
		}
		s := cmp.Or(r.RoutingStats, &overview.RoutingStats{Trend: "-"})
		if s.Rank > 0 {
			rank, state = fmt.Sprint(s.Rank), s.Flag
		}
		t.add(slices.Concat(
			[]string{p.shorten(r.Name), gpu, size}, p.ifWide(used, fmt.Sprint(r.Restarts), fmt.Sprint(s.Inflight)),
			[]string{formatRate(s.PerSecond), formatRate(s.Rate)}, p.ifWide(s.Trend), []string{rank, state},
		)...)
	}
	return t
}

// problems lists the providers, GPUs and functions that are waiting or failing, with the reasons. It is nil if there
// are none.
func (p renderer) problems() *table {
	const title = "WAITING OR WRONG"
	var (
		all    [][2]string
		widest = len(title)
	)
	add := func(name, why string) {
		all = append(all, [2]string{name, why})
		widest = max(widest, len(name))
	}
	if unreachable := p.Live.UnreachableProviders; len(unreachable) > 0 {
		add("providers", "the calls of "+strings.Join(unreachable, ", ")+" are not counted, for lack of an answer")
	}
	for _, gpu := range p.GPUs {
		if !gpu.Available() {
			add("GPU "+p.gpuLabels[gpu.UUID], cmp.Or(gpu.Fault, gpu.Unavailable))
		}
	}
	for _, f := range p.Functions {
		if f.Trouble != "" {
			add(p.name(f.Ref()), f.Trouble)
		}
	}
	if len(all) == 0 {
		return nil
	}
	t := &table{heading: title + "\tWHY", extraRowsPerRound: 2}
	reasonWidth := min(max(p.Width-widest-2, 20), p.Width)
	for _, problem := range all {
		name := problem[0]
		for _, line := range Wrap(problem[1], reasonWidth) {
			t.add(name, line)
			name = ""
		}
	}
	return t
}

func (p renderer) decisions() *table {
	if len(p.Live.Decisions) == 0 {
		return nil
	}
	t := &table{heading: "SCALED\tFUNCTION\tREPLICAS\tWHY"}
	for _, d := range p.Live.Decisions {
		t.add(Ago(p.Live.Time.Sub(d.Time)), p.name(d.Ref()), fmt.Sprintf("%d to %d", d.From, d.To), d.Reason)
	}
	return t
}
