package upgrade

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/sys/link"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
)

func TestReleaseWithoutKeysCannotTakeOverOnceAKeyHasBeenMade(t *testing.T) {
	near, end, err := link.Pair()
	must(t, err)
	defer near.Close()
	successor, err := link.Open(end)
	must(t, err)
	defer successor.Close()
	must(t, successor.Send(progress{Formats: []int{format}}))

	p := Provider{Generation: &Generation{Stopping: t.Context()}, Writes: NewWriteGate(nil), Access: access.NewControl()}
	p.Access.Keys.MarkUsed()
	if err := p.handOver(near); err == nil || !strings.Contains(err.Error(), "would open /v1") {
		t.Errorf("the upgrade gave %v", err)
	}
	if !p.Writes.entry.TryAcquire(1) {
		t.Error("the API's writes still wait")
	}
}
