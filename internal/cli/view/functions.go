package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

func (p picture) functions() *table {
	if len(p.Functions) == 0 {
		return &table{head: "No function is deployed."}
	}
	ready := map[function.Ref]int{}
	for _, r := range p.Replicas {
		if r.State == overview.Ready || r.State == overview.Parked {
			ready[r.Ref()]++
		}
	}
	// Three points make a character.
	const each = 3
	t := head([]string{"  FUNCTION", "STATE", "READY"}, p.ifWide("5 MIN"), []string{"CALLS/S", "5 MIN", "QUEUE", "P99"}, p.ifWide("5 MIN", "P50"), []string{"FAILED"})
	t.keen = 3
	for _, f := range p.Functions {
		c := f.Calls
		t.add(slices.Concat(
			[]string{p.marks[f.Ref()] + " " + p.name(f.Ref()), string(f.State), fmt.Sprintf("%d/%d", ready[f.Ref()], f.Replicas)}, p.ifWide(spark(c.Past.Ready, each)),
			[]string{rate(c.PerSecond), spark(c.Past.PerSecond, each), fmt.Sprint(c.Waiting), seconds(c.P99Seconds)},
			p.ifWide(spark(c.Past.P99Seconds, each), seconds(c.P50Seconds)), []string{fmt.Sprint(c.Failed)},
		)...)
	}
	return t
}

func (p picture) replicas() *table {
	if len(p.Replicas) == 0 {
		return nil
	}
	t := head([]string{"REPLICA", "GPU", "SLICE"}, p.ifWide("USED", "RESTARTS", "IN FLIGHT"), []string{"CALLS/S", "RATE"}, p.ifWide("TREND"), []string{"RANK", "STATE"})
	for _, r := range p.Replicas {
		gpu, size, used, rank, state := "-", "CPU", "-", "-", string(r.State)
		if b := r.Booking; b != nil {
			gpu, size = cmp.Or(p.cards[b.GPUs.First()], "?"), fmt.Sprintf("%s, %s", b.Compute, b.Memory)
			if _, told := p.Live.Used[b.GPUs.First()]; told {
				used = r.UsedMemory.String()
			}
		}
		s := cmp.Or(r.Standing, &overview.Standing{Trend: "-"})
		if s.Rank > 0 {
			rank, state = fmt.Sprint(s.Rank), s.Flag
		}
		t.add(slices.Concat(
			[]string{p.short(r.Name), gpu, size}, p.ifWide(used, fmt.Sprint(r.Restarts), fmt.Sprint(s.Inflight)),
			[]string{rate(s.PerSecond), rate(s.Rate)}, p.ifWide(s.Trend), []string{rank, state},
		)...)
	}
	return t
}

// troubles lists what waits or is wrong, and why.
func (p picture) troubles() *table {
	const title = "WAITING OR WRONG"
	var (
		all    [][2]string
		widest = len(title)
	)
	add := func(name, why string) { all, widest = append(all, [2]string{name, why}), max(widest, len(name)) }
	if unheard := p.Live.Unheard; len(unheard) > 0 {
		add("providers", "the calls of "+strings.Join(unheard, ", ")+" are not counted, for lack of an answer")
	}
	for _, gpu := range p.GPUs {
		if !gpu.Available() {
			add("GPU "+p.cards[gpu.UUID], cmp.Or(gpu.Fault, gpu.Unavailable))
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
	t, room := &table{head: title + "\tWHY", keen: 2}, min(max(p.Width-widest-2, 20), p.Width)
	for _, trouble := range all {
		name := trouble[0]
		for _, line := range Wrap(trouble[1], room) {
			t.add(name, line)
			name = ""
		}
	}
	return t
}

func (p picture) decisions() *table {
	if len(p.Live.Decisions) == 0 {
		return nil
	}
	t := &table{head: "SCALED\tFUNCTION\tREPLICAS\tWHY"}
	for _, d := range p.Live.Decisions {
		t.add(Ago(p.Live.Time.Sub(d.Time)), p.name(d.Ref()), fmt.Sprintf("%d to %d", d.From, d.To), d.Reason)
	}
	return t
}
