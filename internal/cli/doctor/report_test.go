package doctor

import (
	"strings"
	"testing"
)

func TestSlicesHoldOnlyWhereEveryCheckPassed(t *testing.T) {
	for _, last := range []verdict{passed, warned, skipped, failed} {
		var out strings.Builder
		r := &report{out: &out, counts: map[verdict]int{}}
		r.add(pass("first", "fine"), finding{verdict: last, check: "last"})
		err := r.end()
		if strings.Contains(out.String(), "Slices hold") != (last == passed) || (err != nil) != (last == failed) {
			t.Errorf("after %s it gave %v:\n%s", last, err, &out)
		}
	}
}
