package doctor

import (
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
)

const (
	// smCountTolerance is by how many streaming multiprocessors (SMs) a slice may be off, since MPS assigns them in
	// pairs.
	smCountTolerance = 2
	// smRateTolerance is by how many percentage points a spatial slice's throughput may differ from its share of the
	// SMs. A GPU that is partly idle may run at a higher clock speed.
	smRateTolerance = 10
	// timeShareTolerance is by how many percentage points a temporal slice's throughput may differ from its time share.
	// It is the looser of the gate's two accuracy targets.
	timeShareTolerance = 7

	remedyRetryWhenIdle = "run doctor again with nothing else on the card and a CPU core free; if it stays so, "
)

// judgeSMShare checks that a tenant on a spatial slice got its share of the SMs and of the whole GPU's throughput.
func judgeSMShare(whole, sliced tenant.Reply) finding {
	asked, rate := testShare.Fraction(), 100*sliced.Rate/whole.Rate
	text := fmt.Sprintf("asked for %.0f%%: saw %d of %d SMs, and had %.1f%% of the whole card's throughput",
		100*asked, sliced.SMs, whole.SMs, rate)
	switch {
	case math.Abs(float64(sliced.SMs)-asked*float64(whole.SMs)) > smCountTolerance:
		return fail(smShareCheck, text,
			"MPS limits SMs on a Volta card or later; on this one, use faas-slice/sharing: temporal")
	case math.Abs(rate-100*float64(sliced.SMs)/float64(whole.SMs)) <= smRateTolerance:
		return pass(smShareCheck, "%s", text)
	}
	return fail(smShareCheck, text, remedyRetryWhenIdle+"use faas-slice/sharing: temporal")
}

// judgeMemoryCap checks that the driver refused the tenant's allocations before they went over the memory cap.
func judgeMemoryCap(sliced tenant.Reply) finding {
	if !sliced.AllocationRefused || sliced.Allocated > testMemory {
		return fail(memoryCapCheck,
			fmt.Sprintf("a tenant with a cap of %s could allocate %s", testMemory, sliced.Allocated),
			"MPS caps memory on a Volta card or later, with a recent driver; "+
				"until then a replica that passes its cap is restarted, not refused")
	}
	return pass(memoryCapCheck, "asked for %s: refused after %s; the tenant's context counts against the cap too",
		testMemory, sliced.Allocated)
}

// judgeTimeShare checks that a time limit cut a tenant's throughput to the share that the limit allows.
func judgeTimeShare(unlimited, limited tenant.Reply) finding {
	asked, got := 100*testShare.Fraction(), 100*limited.Rate/unlimited.Rate
	text := fmt.Sprintf("asked for %.0f%%: had %.1f%% of its unlimited throughput", asked, got)
	if math.Abs(got-asked) <= timeShareTolerance {
		return pass(timeShareCheck, "%s", text)
	}
	return fail(timeShareCheck, text, remedyRetryWhenIdle+"use faas-slice/sharing: spatial")
}
