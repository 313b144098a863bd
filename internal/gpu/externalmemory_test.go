package gpu

import (
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// workstation is a card of 16Gi. NVML counts its desktop's memory, and lists no process for it.
type workstation struct {
	*card
	desktop slice.Bytes
}

func (w *workstation) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) {
	return w, nvml.SUCCESS
}

func (w *workstation) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	free := 15*slice.GiB - w.desktop
	for _, p := range w.clients {
		free -= p.memory
	}
	return nvml.Memory_v2{Total: 16 << 30, Reserved: 1 << 30, Free: uint64(free)}, nvml.SUCCESS
}

func TestMemoryOfADesktopAndOfStrangersIsMeasured(t *testing.T) {
	w := &workstation{desktop: 1000 * slice.MiB, card: &card{
		clients: map[int]*client{pid1: {owner: "a", memory: slice.GiB}}, tenants: map[string]model.Tenant{"a": temporal(100)},
	}}
	meter, now := NewExternalMemoryMeter(&Driver{Library: w}, "GPU-a"), time.Now()
	for _, step := range []struct {
		name    string
		change  func()
		samples int
		want    slice.Bytes
	}{
		{"a desktop counts at once", func() {}, 1, slice.GiB},
		{"a stranger does not count at first", func() { w.clients[pid2] = &client{memory: 2 * slice.GiB} }, 2, slice.GiB},
		{"it counts at the third sample", func() {}, 1, 3 * slice.GiB},
		{"it lingers", func() { delete(w.clients, pid2) }, 10, 3 * slice.GiB},
		{"it is gone", func() {}, 10, slice.GiB},
		{"a replica that is being ended is no stranger", func() {
			w.clients[pid1].owner = ""
			delete(w.tenants, "a")
		}, 5, slice.GiB},
		{"nor is a hidden one", func() {
			hidden := temporal(100)
			hidden.Unreachable = "its processes are hidden"
			w.tenants["b"], w.clients[pid3] = hidden, &client{memory: slice.GiB}
		}, 5, slice.GiB},
		{"nor is memory on its way out", func() {
			w.tenants["a"] = model.Tenant{Parking: model.Parking{State: model.Saving}}
			w.desktop += 4 * slice.GiB
		}, 5, slice.GiB},
		{"a little is ignored", func() { w.tenants["a"], w.desktop = model.Tenant{}, 256*slice.MiB }, 20, 0},
	} {
		step.change()
		var got slice.Bytes
		for range step.samples {
			now = now.Add(time.Second)
			got = meter.Read(now, w.watch)
		}
		if got != step.want {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
}

func TestReplicaThatNVMLCannotMeasureIsNotTakenForAStranger(t *testing.T) {
	booked := temporal(100).Booking.Memory
	for name, w := range map[string]*workstation{
		"its PID is another namespace's": {card: &card{clients: map[int]*client{pid1: {memory: booked}}}},
		"its size is not available":      {desktop: booked, card: &card{clients: map[int]*client{pid1: {owner: "a"}}}},
	} {
		w.tenants = map[string]model.Tenant{"a": temporal(100)}
		w.desktop += 2 * slice.GiB
		if got := NewExternalMemoryMeter(&Driver{Library: w}, "GPU-a").Read(time.Now(), w.watch); got != 2*slice.GiB {
			t.Errorf("%s: others hold %s", name, got)
		}
	}
}

// unifiedCard answers no question about its memory.
type unifiedCard struct {
	Library
	nvml.Device
}

func (unifiedCard) DeviceGetCount() (int, nvml.Return)                        { return 1, nvml.SUCCESS }
func (c unifiedCard) DeviceGetHandleByIndex(int) (nvml.Device, nvml.Return)   { return c, nvml.SUCCESS }
func (c unifiedCard) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) { return c, nvml.SUCCESS }
func (unifiedCard) EventSetCreate() (nvml.EventSet, nvml.Return) {
	return nil, nvml.ERROR_NOT_SUPPORTED
}
func (unifiedCard) GetUUID() (string, nvml.Return)      { return "GPU-a", nvml.SUCCESS }
func (unifiedCard) GetName() (string, nvml.Return)      { return "NVIDIA GB10", nvml.SUCCESS }
func (unifiedCard) GetMigMode() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED }

func (unifiedCard) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	return nvml.Memory_v2{}, nvml.ERROR_NOT_SUPPORTED
}

func TestCardWithUnifiedMemoryIsSizedFromTheHost(t *testing.T) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		t.Fatal(err)
	}
	host, err := proc.Meminfo()
	if err != nil {
		t.Fatal(err)
	}
	driver := &Driver{Library: unifiedCard{}, Checkpoints: &card{}}
	inventory, err := driver.Inventory("")
	if err != nil || len(inventory.GPUs) != 1 {
		t.Fatalf("%+v, %v", inventory, err)
	}
	want := (slice.Bytes(*host.MemTotalBytes)/4*3 - Headroom) / slice.MiB * slice.MiB
	if got := inventory.GPUs[0]; got.Memory != want || got.NoGate || got.CanPark() || driver.Fault(got.UUID) != "" {
		t.Errorf("the card is %+v, with the fault %q; want %s to book", got, driver.Fault(got.UUID), want)
	}
}
