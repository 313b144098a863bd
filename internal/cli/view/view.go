// Package view draws a fleet as text, for top, demo and plan. It may import overview and the pure packages, and no back end.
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

// wide is the width from which the tables have all their columns.
const wide = 120

// Screen is the room to draw in. The zero value has no bounds.
type Screen struct{ Width, Height int }

// table is one part of the view. Its cells are apart by tabs.
type table struct {
	head string
	rows []string
	// keen is how many more lines it takes at each turn, where they are short.
	keen int
}

// add makes a row of cells that may hold users' text.
func (t *table) add(cells ...string) {
	for i := range cells {
		cells[i] = plain.Text(cells[i])
	}
	t.rows = append(t.rows, strings.Join(cells, "\t"))
}

// picture is a fleet with what its tables share.
type picture struct {
	*overview.Fleet
	Screen
	narrow bool
	// marks stand for the functions in the GPUs' bars, and cards name the GPUs by their place on their node.
	marks map[function.Ref]string
	cards map[string]string
}

// Draw gives the lines of a live fleet. Where they do not fit, each table gives up its last rows and says how many.
func (s Screen) Draw(fleet *overview.Fleet) []string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	p := picture{Fleet: fleet, Screen: s, narrow: s.Width > 0 && s.Width < wide, marks: map[function.Ref]string{}, cards: map[string]string{}}
	for i, f := range fleet.Functions {
		p.marks[f.Ref()] = string(letters[i%len(letters)])
	}
	if s.Height > 0 {
		p.Fleet = busyFirst(*fleet)
	}
	onNode := map[string]int{}
	for _, gpu := range fleet.GPUs {
		p.cards[gpu.UUID] = strings.TrimPrefix(fmt.Sprint(gpu.Node, "/", onNode[gpu.Node]), "/")
		onNode[gpu.Node]++
	}
	tables := slices.DeleteFunc([]*table{p.gpus(), p.functions(), p.replicas(), p.troubles(), p.decisions()}, func(t *table) bool { return t == nil })
	var text strings.Builder
	for i, most := range s.share(tables) {
		t, columns := tables[i], tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		rows := t.rows
		if len(rows) > most {
			rows = append(rows[:most-1:most-1], fmt.Sprintf("and %d more lines, which top --once shows", len(rows)-most+1))
		}
		fmt.Fprintln(columns, strings.Join(slices.Concat([]string{"", t.head}, rows), "\n"))
		_ = columns.Flush() // A Builder takes any write.
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, s.Clip(strings.TrimRight(line, " \n")))
	}
	return lines[1:min(len(lines), cmp.Or(s.Height, len(lines))+1)]
}

// busyFirst moves the functions that have had no call lately, and their replicas, to where rows are given up.
func busyFirst(fleet overview.Fleet) *overview.Fleet {
	quiet := map[function.Ref]int{}
	for _, f := range fleet.Functions {
		if len(f.Calls.Past.PerSecond) == 0 && f.Calls.PerSecond == 0 && f.Calls.Waiting == 0 {
			quiet[f.Ref()] = 1
		}
	}
	fleet.Functions = slices.SortedStableFunc(slices.Values(fleet.Functions), func(a, b overview.Function) int { return quiet[a.Ref()] - quiet[b.Ref()] })
	fleet.Replicas = slices.SortedStableFunc(slices.Values(fleet.Replicas), func(a, b overview.Replica) int { return quiet[a.Ref()] - quiet[b.Ref()] })
	return &fleet
}

// share deals the screen's lines out in turns, and gives each table's count of rows.
func (s Screen) share(tables []*table) []int {
	// Each has a head and a row, and all but the first a blank line.
	rows, left := slices.Repeat([]int{1}, len(tables)), s.Height-3*len(tables)+1
	for dealt := true; dealt; {
		dealt = false
		for i, t := range tables {
			for range 1 + t.keen {
				if rows[i] < len(t.rows) && (left > 0 || s.Height == 0) {
					rows[i], left, dealt = rows[i]+1, left-1, true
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

func (p picture) name(ref function.Ref) string {
	if ref.Namespace == p.DefaultNamespace {
		return p.short(ref.Name)
	}
	return p.short(ref.String())
}

// short keeps a long name from pushing the other columns off the screen. Its two ends tell it apart best.
func (p picture) short(name string) string {
	most, runes := max(p.Width/4+4, 16), []rune(name)
	if p.Width == 0 || len(runes) <= most {
		return name
	}
	return string(runes[:most/2]) + "…" + string(runes[len(runes)-(most-1)/2:])
}

// ifWide drops cells on a narrow screen.
func (p picture) ifWide(cells ...string) []string {
	if p.narrow {
		return nil
	}
	return cells
}

func head(names ...[]string) *table { return &table{head: strings.Join(slices.Concat(names...), "\t")} }
