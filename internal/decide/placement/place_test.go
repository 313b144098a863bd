package placement_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func card(uuid string, gib slice.Bytes) model.GPU {
	return model.GPU{UUID: uuid, Node: "node-" + uuid, Model: "NVIDIA " + strings.ToUpper(uuid), Memory: gib * slice.GiB}
}

func spatial(share slice.Share, gib slice.Bytes) placement.Want {
	return placement.Want{Ask: slice.Ask{Request: share, Limit: share, Partition: slice.Whole, Memory: gib * slice.GiB, Mode: slice.Spatial}}
}

func with(want placement.Want, change func(*placement.Want)) placement.Want {
	change(&want)
	return want
}

// place books each in turn, and gives the GPUs that they got, with the error for one that got none.
func place(ledger *placement.Ledger, wants ...placement.Want) string {
	var got []string
	for _, want := range wants {
		booking, err := ledger.Place(want)
		if err != nil {
			got = append(got, "("+err.Error()+")")
			continue
		}
		ledger.Book(booking)
		got = append(got, booking.GPUs.First())
	}
	return strings.Join(got, " ")
}

func TestPlace(t *testing.T) {
	quarter := spatial(250, 1)
	tagged := func(tags slice.Tags) placement.Want { return with(quarter, func(w *placement.Want) { w.Tags = tags }) }
	for name, c := range map[string]struct {
		wants []placement.Want
		got   string
	}{
		"fills one GPU before the next":       {[]placement.Want{quarter, quarter, quarter, quarter, quarter}, "a a a a b"},
		"picks the GPU that it fills best":    {[]placement.Want{spatial(500, 1), spatial(700, 1), spatial(300, 1), spatial(500, 1)}, "a b b a"},
		"memory counts in the fit":            {[]placement.Want{spatial(100, 8), spatial(100, 12), spatial(100, 4)}, "a b b"},
		"keeps the large GPU for large asks":  {[]placement.Want{quarter, spatial(100, 40)}, "a large"},
		"a GPU has one mode":                  {[]placement.Want{quarter, with(quarter, func(w *placement.Want) { w.Mode = slice.Temporal })}, "a b"},
		"anti-affinity separates":             {[]placement.Want{tagged(slice.Tags{AntiAffinity: "x"}), tagged(slice.Tags{AntiAffinity: "x"})}, "a b"},
		"exclusion holds in both directions":  {[]placement.Want{quarter, tagged(slice.Tags{Exclusion: "x"}), spatial(800, 1), tagged(slice.Tags{Exclusion: "x"})}, "a b large b"},
		"affinity beats the best fit":         {[]placement.Want{tagged(slice.Tags{Affinity: "x"}), spatial(760, 1), with(spatial(100, 1), func(w *placement.Want) { w.Tags.Affinity = "x" })}, "a b a"},
		"a model, a UUID or a node narrow it": {[]placement.Want{with(quarter, func(w *placement.Want) { w.Model = "Large" }), with(quarter, func(w *placement.Want) { w.UUID = "b" }), with(quarter, func(w *placement.Want) { w.OnNode = func(n string) bool { return n == "node-a" } })}, "large b a"},
	} {
		ledger := placement.NewLedger([]model.GPU{card("large", 80), card("b", 16), card("a", 16)})
		if got := place(ledger, c.wants...); got != c.got {
			t.Errorf("%s: got %q, want %q", name, got, c.got)
		}
	}
}

func TestNoRoomSaysWhyForEachGPU(t *testing.T) {
	sick, bare := card("sick", 16), card("bare", 16)
	sick.Unavailable, bare.NoMPS = "unhealthy", true
	got := place(placement.NewLedger([]model.GPU{card("a", 16), card("b", 16), sick, bare}), spatial(750, 1), spatial(900, 1), spatial(500, 8))
	const want = "a b (needs 0.50 of a GPU and 8Gi; of 4 GPUs, 2 have too little compute (most free: 0.25), " +
		"1 has no MPS (install nvidia-cuda-mps-control and nvidia-cuda-mps-server, or set faas-slice/sharing: temporal) and 1 is unhealthy)"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyClientsOfMPSCountTowardsItsLimit(t *testing.T) {
	for mode, most := range map[slice.Mode]int{slice.Spatial: 48, slice.Temporal: 256} {
		ledger := placement.NewLedger([]model.GPU{card("a", 400)})
		want := with(spatial(1, 1), func(w *placement.Want) { w.Mode = mode })
		for range most {
			if got := place(ledger, want); got != "a" {
				t.Fatal(mode, got)
			}
		}
		if got := place(ledger, want); !strings.Contains(got, "most replicas that a GPU takes (48 spatial") {
			t.Error(mode, got)
		}
	}
}

func TestCouldHoldJudgesByEmptyHealthyGPUs(t *testing.T) {
	sick := card("a", 16)
	sick.Unavailable = "unhealthy"
	if err := placement.CouldEverFit([]model.GPU{sick}, spatial(1000, 16).Ask); err != nil {
		t.Error(err)
	}
	if err := placement.CouldEverFit(nil, spatial(1000, 999).Ask); err != nil {
		t.Error(err)
	}
	if err := placement.CouldEverFit([]model.GPU{sick}, spatial(100, 17).Ask); err == nil || !strings.Contains(err.Error(), "largest has 16Gi") {
		t.Error(err)
	}
}

func TestBookingOfTwoGPUsIsBookedAndReleasedOnBoth(t *testing.T) {
	a, b := card("a", 16), card("b", 16)
	b.Node = a.Node
	ledger := placement.NewLedger([]model.GPU{a, b, card("c", 16)})
	size := slice.Size{Compute: slice.Whole, Memory: 16 * slice.GiB}
	booking := model.Booking{GPUs: model.GPUList{"a", "b"}, Size: size, Mode: slice.Spatial}
	expect := func(booked slice.Size, replicas int, nextGPU string) {
		t.Helper()
		for _, gpu := range ledger.Usage()[:2] {
			if gpu.Booked != booked || gpu.Replicas != replicas {
				t.Errorf("%s has %+v booked for %d replicas", gpu.UUID, gpu.Booked, gpu.Replicas)
			}
		}
		if next, _ := ledger.Find(spatial(250, 1)); next.GPUs.String() != nextGPU {
			t.Errorf("the next replica goes to %q, and not to %q", next.GPUs, nextGPU)
		}
	}
	ledger.Book(booking)
	expect(size, 1, "c")
	ledger.Release(booking)
	expect(slice.Size{}, 0, "a")
}

func TestShortageOfMemoryIsNotBlamedOnCompute(t *testing.T) {
	ask, _ := slice.Parse(map[string]string{slice.KeyMemory: "10Gi"})
	got := place(placement.NewLedger([]model.GPU{card("a", 16)}), placement.Want{Ask: *ask}, placement.Want{Ask: *ask})
	if got != "a (needs 10Gi of a GPU; of 1 GPU, 1 has too little memory (most free: 6Gi))" {
		t.Error(got)
	}
}

func TestAdviceOnJoiningTheOtherModeWouldBeAccepted(t *testing.T) {
	for _, c := range []struct {
		there       slice.Mode
		annotations map[string]string
		advice      string
	}{
		{slice.Spatial, map[string]string{slice.KeyMemory: "1Gi"}, "(to join, set faas-slice/sharing: spatial)"},
		{slice.Spatial, map[string]string{slice.KeyMemory: "1Gi", slice.KeyParkAfter: "1m"}, "(give the functions there faas-slice/sharing: temporal)"},
		{slice.Spatial, map[string]string{slice.KeyRequest: "0.001", slice.KeyLimit: "1"}, "and raise kubeshare/gpu_request to 0.01)"},
		{slice.Temporal, map[string]string{slice.KeyRequest: "0.1"}, "(to join, set faas-slice/sharing: temporal)"},
		{slice.Temporal, map[string]string{slice.KeyPartition: "10"}, "temporal and remove kubeshare/gpu_partition)"},
	} {
		ask, _ := slice.Parse(c.annotations)
		first := with(spatial(100, 1), func(w *placement.Want) { w.Mode = c.there })
		if got := place(placement.NewLedger([]model.GPU{card("a", 16)}), first, placement.Want{Ask: *ask}); !strings.Contains(got, c.advice) {
			t.Errorf("%v: %s", c.annotations, got)
		}
	}
}

func TestCheckingAGPUAllocatesNothing(t *testing.T) {
	gpu := card("a", 16)
	ledger, want := placement.NewLedger([]model.GPU{gpu}), spatial(250, 1)
	if allocations := testing.AllocsPerRun(10, func() { ledger.Fits("a", want) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
