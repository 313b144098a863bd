package simulate

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// rapid prints the seed of a failure, and -rapid.seed repeats it.
func TestSeriesFillsGapsAndKeepsTheOldest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var members []member
		taken, now := map[string]bool{}, time.Unix(0, 0)
		s := series{name: "s", digits: 2}
		holds := func(index int) bool {
			return slices.ContainsFunc(members, func(m member) bool { return s.indexOf(m.name) == index })
		}
		t.Repeat(map[string]func(*rapid.T){
			"time passes":           func(*rapid.T) { now = now.Add(time.Second) },
			"another serial length": func(t *rapid.T) { s.digits = rapid.IntRange(1, 3).Draw(t, "digits") },
			"a stranger takes a name": func(t *rapid.T) {
				if index := rapid.IntRange(0, 30).Draw(t, "index"); !holds(index) {
					taken[s.nameOf(index)] = true
				}
			},
			"someone deletes a member": func(t *rapid.T) {
				if i := rapid.IntRange(0, 30).Draw(t, "member"); i < len(members) {
					members = slices.Delete(members, i, i+1)
				}
			},
			"resize": func(t *rapid.T) {
				count, had := rapid.IntRange(0, 25).Draw(t, "count"), len(members)
				c := s.resize(rapid.Permutation(members).Draw(t, "listed"), taken, count)
				if len(c.add) != max(count-had, 0) || len(c.remove) != max(had-count, 0) || len(c.keep) != min(had, count) {
					t.Fatalf("from %d to %d by %+v", had, count, c)
				}
				for _, gone := range c.remove {
					if slices.ContainsFunc(c.keep, func(m member) bool { return m == gone || m.created.After(gone.created) }) {
						t.Fatalf("%v goes, and %v stay", gone, c.keep)
					}
				}
				members = c.keep
				for _, index := range c.add {
					if holds(index) || taken[s.nameOf(index)] {
						t.Fatalf("index %d is not free", index)
					}
					for lower := range index {
						if !holds(lower) && !taken[s.nameOf(lower)] {
							t.Fatalf("%d is added above the gap at %d", index, lower)
						}
					}
					members = append(members, member{name: s.nameOf(index), created: now})
				}
				if again := s.resize(members, taken, count); len(again.add)+len(again.remove) > 0 {
					t.Fatalf("the same count again gives %+v", again)
				}
			},
		})
	})
}
