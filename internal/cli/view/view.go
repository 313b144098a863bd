// Package view renders a provider's GPUs, functions and replicas as text tables, for the commands top, demo and plan.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// wideScreenColumns is the least screen width at which the tables show all their columns.
const wideScreenColumns = 120

// wideScreenColumnsWithTurns is that width where models take turns, which adds two columns.
const wideScreenColumnsWithTurns = 140

// Screen is the size of the area to draw in, in characters. The zero value is unlimited.
type Screen struct{ Width, Height int }

// table is one section of the view. In the heading and in each row, tabs separate the cells.
type table struct {
	heading string
	rows    []string
	// extraRowsPerRound is the table's priority on a screen that is too short. In each round of allotRows, the table
	// gets one row plus this many.
	extraRowsPerRound int
}

// add appends a row. It removes control characters from the cells, since they may hold text that users wrote.
func (t *table) add(cells ...string) {
	for i := range cells {
		cells[i] = plain.Text(cells[i])
	}
	t.rows = append(t.rows, strings.Join(cells, "\t"))
}

// renderer builds the tables for one fleet on one screen.
type renderer struct {
	*overview.Fleet
	Screen
	// narrow says that the screen is too narrow for the optional columns.
	narrow bool
	// takesTurns says that some function has a place, as one that gives way has.
	takesTurns bool
	// letterOf gives the letter that stands for each function in the GPUs' bars.
	letterOf map[function.Ref]string
	// gpuLabels gives each GPU's short name by its UUID: the GPU's index on its node, after the node's name in a
	// cluster.
	gpuLabels map[string]string
}

// Draw renders a fleet that has live figures. If the screen is too short, each table drops its last rows and says how
// many.
func (s Screen) Draw(fleet *overview.Fleet) []string {
	p := s.newRenderer(fleet)
	return s.layOut(p.gpus(), p.places(), p.hostMemory(), p.functions(), p.replicas(), p.problems(), p.decisions())
}

// DrawModels is Draw without the replicas and the scaling decisions, which leaves more lines for the functions.
func (s Screen) DrawModels(fleet *overview.Fleet) []string {
	p := s.newRenderer(fleet)
	return s.layOut(p.gpus(), p.places(), p.hostMemory(), p.functions(), p.problems())
}

func (s Screen) newRenderer(fleet *overview.Fleet) renderer {
	p := renderer{
		Fleet:      fleet,
		Screen:     s,
		takesTurns: slices.ContainsFunc(fleet.Functions, func(f overview.Function) bool { return f.Place != "" }),
		letterOf:   assignLetters(fleet.Functions),
		gpuLabels:  map[string]string{},
	}
	p.narrow = s.Width > 0 && s.Width < wideScreenColumns
	if p.takesTurns {
		p.narrow = s.Width > 0 && s.Width < wideScreenColumnsWithTurns
	}
	if s.Height > 0 {
		p.Fleet = busyFirst(*fleet)
	}
	onNode := map[string]int{}
	for _, gpu := range fleet.GPUs {
		p.gpuLabels[gpu.UUID] = strings.TrimPrefix(fmt.Sprint(gpu.Node, "/", onNode[gpu.Node]), "/")
		onNode[gpu.Node]++
	}
	return p
}

// assignLetters gives each function a letter. Where there are too few, the models that are off their GPU get none, so
// that the letters in the GPUs' bars repeat as little as possible.
func assignLetters(functions []overview.Function) map[function.Ref]string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letterOf := map[function.Ref]string{}
	for _, f := range functions {
		if len(functions) <= len(letters) || !offGPU(f) {
			letterOf[f.Ref()] = string(letters[len(letterOf)%len(letters)])
		}
	}
	return letterOf
}

func offGPU(f overview.Function) bool {
	return f.Place == function.PlaceParked || f.Place == function.PlaceStopped
}

// layOut fits the tables that are not nil onto the screen.
func (s Screen) layOut(tables ...*table) []string {
	tables = slices.DeleteFunc(tables, func(t *table) bool { return t == nil })
	var text strings.Builder
	for i, limit := range s.allotRows(tables) {
		t := tables[i]
		columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		rows := t.rows
		if len(rows) > limit {
			rows = append(rows[:limit-1:limit-1],
				fmt.Sprintf("and %d more lines, which top --once shows", len(rows)-limit+1))
		}
		fmt.Fprintln(columns, strings.Join(slices.Concat([]string{"", t.heading}, rows), "\n"))
		_ = columns.Flush() // Writing to a strings.Builder cannot fail.
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, s.Clip(strings.TrimRight(line, " \n")))
	}
	return lines[1:min(len(lines), cmp.Or(s.Height, len(lines))+1)]
}

// busyFirst sorts the functions that have had no recent call, and their replicas, to the end, so that a short screen
// drops their rows first. Among the busy and among the idle, models that are off their GPU come last, unless calls wait.
func busyFirst(fleet overview.Fleet) *overview.Fleet {
	idle := map[function.Ref]int{}
	for _, f := range fleet.Functions {
		if f.Calls.Waiting > 0 {
			continue
		}
		if len(f.Calls.History.PerSecond) == 0 && f.Calls.PerSecond == 0 && f.Calls.P99Seconds == 0 {
			idle[f.Ref()] = 2
		}
		if offGPU(f) {
			idle[f.Ref()]++
		}
	}
	fleet.Functions = slices.SortedStableFunc(slices.Values(fleet.Functions), func(a, b overview.Function) int {
		return idle[a.Ref()] - idle[b.Ref()]
	})
	fleet.Replicas = slices.SortedStableFunc(slices.Values(fleet.Replicas), func(a, b overview.Replica) int {
		return idle[a.Ref()] - idle[b.Ref()]
	})
	return &fleet
}

// allotRows shares the screen's lines among the tables in rounds, and returns how many rows each table may show.
func (s Screen) allotRows(tables []*table) []int {
	// Every table starts with its heading and one row, and every table but the first with a blank line above it.
	rows := slices.Repeat([]int{1}, len(tables))
	left := s.Height - 3*len(tables) + 1
	for allotted := true; allotted; {
		allotted = false
		for i, t := range tables {
			for range 1 + t.extraRowsPerRound {
				if rows[i] < len(t.rows) && (left > 0 || s.Height == 0) {
					rows[i]++
					left--
					allotted = true
				}
			}
		}
	}
	return rows
}

// Clip shortens a line to the screen's width.
func (s Screen) Clip(line string) string {
	if runes := []rune(line); s.Width > 0 && len(runes) > s.Width {
		return string(runes[:s.Width-1]) + "…"
	}
	return line
}

func (p renderer) name(ref function.Ref) string {
	if ref.Namespace == p.DefaultNamespace {
		return p.shorten(ref.Name)
	}
	return p.shorten(ref.String())
}

// shorten cuts the middle out of a long name, so that the name does not push other columns off the screen. The start
// and the end are kept because they tell names apart best.
func (p renderer) shorten(name string) string {
	limit := max(p.Width/4+4, 16)
	runes := []rune(name)
	if p.Width == 0 || len(runes) <= limit {
		return name
	}
	return string(runes[:limit/2]) + "…" + string(runes[len(runes)-(limit-1)/2:])
}

// ifWide returns the cells on a wide screen, and nil on a narrow one.
func (p renderer) ifWide(cells ...string) []string {
	if p.narrow {
		return nil
	}
	return cells
}

// ifTurns returns the cells where models take turns, and otherwise nil.
func (p renderer) ifTurns(cells ...string) []string {
	if !p.takesTurns {
		return nil
	}
	return cells
}

// ifRoom returns the cells, unless the screen is narrow and the cells of ifTurns need their room.
func (p renderer) ifRoom(cells ...string) []string {
	if p.narrow && p.takesTurns {
		return nil
	}
	return cells
}

// newTable returns an empty table whose heading is all the groups of column names, in order.
func newTable(names ...[]string) *table {
	return &table{heading: strings.Join(slices.Concat(names...), "\t")}
}
