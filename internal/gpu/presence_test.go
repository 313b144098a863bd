package gpu

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

func TestOnlyATenantThatIsKnownToHaveNoProcessIsOffItsGPU(t *testing.T) {
	withCard(t, map[int]*client{pid1: {owner: "a"}}, func(t *testing.T, c *card) {
		expect := func(when string, after time.Duration, want map[string]bool) {
			t.Helper()
			time.Sleep(after)
			for id, report := range c.Reports() {
				if report.OffGPU != want[id] {
					t.Errorf("%s, OffGPU of %s is %t", when, id, report.OffGPU)
				}
			}
		}
		const long = offGPUReportDelay + 2*time.Second
		expect("at first", offGPUReportDelay-time.Second, nil)
		expect("later", long, map[string]bool{"b": true, "loading": true})

		c.setParking("a", model.Saving)
		c.change("b", func(tenant *model.Tenant) { tenant.Unreachable = "its processes are hidden" })
		expect("with a parked and b hidden", long, map[string]bool{"loading": true})

		c.do(func() { c.clients[pid2] = &client{} })
		expect("beside a process of another PID namespace", long, nil)
	})
}

func TestOnASimulatedGPUOnlyATenantWithoutAContextIsAbsent(t *testing.T) {
	w := &Enforcer{driver: &Driver{Simulated: true, ProcessesWithoutContext: func(string) []int { return []int{pid1} }}}
	absent := w.absentTenants(TenantSnapshot{
		Tenants: map[string]model.Tenant{"kept off": {}, "unread": {}},
		Owner:   func(pid int) string { return map[int]string{pid1: "kept off"}[pid] },
	}, nil)
	if !absent["kept off"] || absent["unread"] {
		t.Error(absent)
	}
}
