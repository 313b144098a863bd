package doctor

import (
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
)

const (
	// smSlack allows for MPS handing out SMs in pairs.
	smSlack = 2
	// smRateSlack is in points. A card that is partly idle may clock higher.
	smRateSlack = 10
	// timeSlack is in points, and is the looser of the gate's two targets.
	timeSlack = 7

	cureIdle = "run doctor again with nothing else on the card and a CPU core free; if it stays so, "
)

func judgeSMShare(whole, sliced tenant.Reply) finding {
	asked, rate := askedShare.Fraction(), 100*sliced.Rate/whole.Rate
	text := fmt.Sprintf("asked for %.0f%%: saw %d of %d SMs, and had %.1f%% of the whole card's throughput", 100*asked, sliced.SMs, whole.SMs, rate)
	switch {
	case math.Abs(float64(sliced.SMs)-asked*float64(whole.SMs)) > smSlack:
		return fail(smShare, text, "MPS limits SMs on a Volta card or later; on this one, use faas-slice/sharing: temporal")
	case math.Abs(rate-100*float64(sliced.SMs)/float64(whole.SMs)) <= smRateSlack:
		return pass(smShare, "%s", text)
	}
	return fail(smShare, text, cureIdle+"use faas-slice/sharing: temporal")
}

func judgeMemoryCap(sliced tenant.Reply) finding {
	if !sliced.Refused || sliced.Has > askedMemory {
		return fail(memoryCap, fmt.Sprintf("a tenant with a cap of %s could allocate %s", askedMemory, sliced.Has),
			"MPS caps memory on a Volta card or later, with a recent driver; until then a replica that passes its cap is restarted, not refused")
	}
	return pass(memoryCap, "asked for %s: refused after %s; the tenant's context counts against the cap too", askedMemory, sliced.Has)
}

func judgeTimeShare(unlimited, limited tenant.Reply) finding {
	asked, got := 100*askedShare.Fraction(), 100*limited.Rate/unlimited.Rate
	text := fmt.Sprintf("asked for %.0f%%: had %.1f%% of its unlimited throughput", asked, got)
	if math.Abs(got-asked) <= timeSlack {
		return pass(timeShare, "%s", text)
	}
	return fail(timeShare, text, cureIdle+"use faas-slice/sharing: spatial")
}
