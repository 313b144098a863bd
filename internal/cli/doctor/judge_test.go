package doctor

import (
	"testing"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestFiguresAreJudged(t *testing.T) {
	whole := tenant.Reply{SMs: 132, Rate: 1000}
	for want, findings := range map[verdict][]finding{
		passed: {
			judgeSMShare(whole, tenant.Reply{SMs: 32, Rate: 260}),
			judgeSMShare(tenant.Reply{SMs: 14, Rate: 100}, tenant.Reply{SMs: 2, Rate: 14}),
			judgeMemoryCap(tenant.Reply{Allocated: 496 * slice.MiB, AllocationRefused: true}),
			judgeTimeShare(whole, tenant.Reply{Rate: 185}),
			judgeTimeShare(whole, tenant.Reply{Rate: 315}),
		},
		failed: {
			judgeSMShare(whole, whole),
			judgeSMShare(whole, tenant.Reply{SMs: 32, Rate: 990}),
			judgeSMShare(whole, tenant.Reply{SMs: 32, Rate: 50}),
			judgeSMShare(tenant.Reply{}, tenant.Reply{}),
			judgeMemoryCap(tenant.Reply{Allocated: 496 * slice.MiB}),
			judgeMemoryCap(tenant.Reply{Allocated: 1040 * slice.MiB, AllocationRefused: true}),
			judgeTimeShare(whole, tenant.Reply{Rate: 175}),
			judgeTimeShare(whole, tenant.Reply{Rate: 325}),
			judgeTimeShare(tenant.Reply{}, tenant.Reply{}),
		},
	} {
		for _, f := range findings {
			if f.verdict != want || (f.remedy != "") != (want == failed) {
				t.Errorf("want %s, got %+v", want, f)
			}
		}
	}
}
