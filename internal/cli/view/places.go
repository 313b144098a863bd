package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

// places sums up where the models that give way are, in a few lines however many there are. It is nil if there is no
// such model.
func (p renderer) places() *table {
	if !p.takesTurns {
		return nil
	}
	const title, linesOfNames, widthWithoutScreen = "MODELS", 2, 120
	t := &table{heading: title + "\tWHERE THEY ARE", extraRowsPerRound: 8}
	width := widthWithoutScreen
	if p.Width > 0 {
		width = p.Width
	}
	addGroup := func(names []string, description string) {
		if len(names) == 0 {
			return
		}
		t.add(fmt.Sprint(len(names)), description)
		for _, line := range listNames(names, width-len(title)-4, linesOfNames) {
			t.add("", "  "+line)
		}
	}
	var keptOut []string
	names, waits := map[function.Place][]string{}, map[function.Place][]float64{}
	for _, f := range p.Functions {
		if f.KeptOut() {
			keptOut = append(keptOut, p.name(f.Ref()))
			continue
		}
		names[f.Place] = append(names[f.Place], p.name(f.Ref()))
		if f.NextCallSeconds > 0 {
			waits[f.Place] = append(waits[f.Place], f.NextCallSeconds)
		}
	}
	for _, place := range []function.Place{function.PlaceGPU, function.PlaceParked, function.PlaceStopped} {
		addGroup(names[place], p.describePlace(place, waits[place]))
	}
	addGroup(keptOut, "stopped, with no room to load")
	return t
}

// describePlace says what a place is, and what a call to a model there costs. waits has the known costs, in seconds.
func (p renderer) describePlace(place function.Place, waits []float64) string {
	wake, load := "a call wakes one", "a call loads one"
	if len(waits) > 0 {
		least, most := formatSeconds(slices.Min(waits)), formatSeconds(slices.Max(waits))
		took := strings.Join(slices.Compact([]string{least, most}), " to ")
		wake, load = "a wake takes "+took, "a load takes "+took
	}
	switch place {
	case function.PlaceParked:
		return fmt.Sprintf("parked in %s of host memory; %s", overview.TotalHostMemory(p.HostMemory), wake)
	case function.PlaceStopped:
		return "stopped; " + load
	}
	return "on a GPU"
}

// listNames fills at most maxLines lines of that width with names, and ends with a count of those that are left out.
func listNames(names []string, width, maxLines int) []string {
	lines := Wrap(strings.Join(names, " "), max(width, 1))
	if len(lines) <= maxLines {
		return lines
	}
	shown := len(strings.Fields(strings.Join(lines[:maxLines], " ")))
	last := strings.Fields(lines[maxLines-1])
	for {
		line := strings.Join(append(slices.Clip(last), fmt.Sprintf("and %d more", len(names)-shown)), " ")
		if len(line) <= width || len(last) == 0 {
			return append(lines[:maxLines-1], line)
		}
		last = last[:len(last)-1]
		shown--
	}
}

// hostMemory lists the nodes of a cluster that have parked replicas. It is nil on one machine, whose figures are in the
// table of places.
func (p renderer) hostMemory() *table {
	t := newTable([]string{"NODE", "PARKED IN HOST MEMORY"})
	for _, node := range p.HostMemory {
		if node.Node != "" && node.Parked > 0 {
			t.add(node.Node, HostMemoryBar(node))
		}
	}
	if len(t.rows) == 0 {
		return nil
	}
	return t
}

// HostMemoryBar draws a machine's parked memory against its budget, as in "[#####.......] 14Gi of 32Gi".
func HostMemoryBar(h overview.HostMemory) string {
	if h.Budget == nil {
		return h.String() + ", with no limit"
	}
	return Bar(float64(h.Parked)/float64(max(*h.Budget, 1)), 12) + " " + h.String()
}

// NextCall says what a call to a model in that place waits for, as in "wake 600ms". seconds is 0 if it is not known.
func NextCall(place function.Place, seconds float64) string {
	var cost string
	if seconds > 0 {
		cost = " " + formatSeconds(seconds)
	}
	switch place {
	case function.PlaceParked:
		return "wake" + cost
	case function.PlaceStopped:
		return "load" + cost
	}
	return "-"
}
