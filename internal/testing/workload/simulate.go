package workload

import "testing"

// RunAsTest runs a function with a *testing.T, which synctest needs for simulated time and a benchmark does not have.
func RunAsTest(b *testing.B, test func(*testing.T)) {
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	if !testing.RunTests(matchAll, []testing.InternalTest{{Name: "Replay", F: test}}) {
		b.FailNow()
	}
}
