package placement_test

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func whole(count int) placement.Want {
	return placement.Want{Ask: slice.Ask{Request: slice.Whole, Limit: slice.Whole, Partition: slice.Whole, Mode: slice.Temporal, Count: count}}
}

// node gives GPUs of 16Gi that are named after their node, such as a0 and a1. The function link may be nil.
func node(name string, count int, link func(i, j int) model.Link) (gpus []model.GPU) {
	for i := range count {
		links := map[string]model.Link{}
		for j := range count {
			if i != j && link != nil {
				links[fmt.Sprint(name, j)] = link(min(i, j), max(i, j))
			}
		}
		gpus = append(gpus, model.GPU{UUID: fmt.Sprint(name, i), Node: name, Model: "T4", Memory: 16 * slice.GiB, Links: model.LinksOf(links)})
	}
	return gpus
}

// islands joins by NVLink the GPUs whose numbers leave the same remainder, so that neighbours are never the best choice.
func islands(count int) func(i, j int) model.Link {
	return func(i, j int) model.Link {
		if i%count == j%count {
			return model.NVLink
		}
		return model.AcrossSockets
	}
}

func changed(gpus []model.GPU, i int, change func(*model.GPU)) []model.GPU {
	change(&gpus[i])
	return gpus
}

// placeSets books each in turn, and gives the last one's GPUs or its error.
func placeSets(gpus []model.GPU, wants ...placement.Want) (got string) {
	ledger := placement.NewLedger(gpus)
	for _, want := range wants {
		booking, err := ledger.Place(want)
		if err != nil {
			return err.Error()
		}
		ledger.Book(booking)
		got = booking.GPUs.String()
	}
	return got
}

func TestChoiceOfASet(t *testing.T) {
	on := func(uuid string) placement.Want {
		return with(spatial(100, 1), func(w *placement.Want) { w.UUID = uuid })
	}
	noShare := with(whole(1), func(w *placement.Want) { w.Request, w.Memory = 0, slice.GiB })
	tenGiB := with(whole(2), func(w *placement.Want) { w.Memory = 10 * slice.GiB })
	// The first three GPUs have two very good links and a bad one. The last three have three middling ones.
	uneven := func(i, j int) model.Link {
		switch {
		case i == 0 && j < 3:
			return model.NVLink + 11
		case i >= 3:
			return model.OneSwitch
		}
		return model.AcrossSockets
	}
	for name, c := range map[string]struct {
		gpus  []model.GPU
		wants []placement.Want
		got   string
	}{
		"the best connected":              {node("a", 4, islands(2)), []placement.Want{whole(2)}, "a0,a2"},
		"the weakest link before the sum": {node("a", 6, uneven), []placement.Want{whole(3)}, "a3,a4,a5"},
		"the best connected node":         {slices.Concat(node("a", 2, islands(2)), node("b", 4, islands(1))), []placement.Want{whole(2)}, "b0,b1"},
		"an island stays whole":           {node("a", 8, islands(2)), []placement.Want{on("a1"), whole(2)}, "a3,a5"},
		"the emptiest node stays so":      {slices.Concat(node("a", 4, nil), node("b", 4, nil)), []placement.Want{on("b0"), whole(2)}, "b1,b2"},
		"too many sets to try them all":   {node("a", 16, islands(2)), []placement.Want{on("a0"), whole(8)}, "a1,a3,a5,a7,a9,a11,a13,a15"},
		"one model":                       {changed(node("a", 3, nil), 1, func(g *model.GPU) { g.Model = "L4" }), []placement.Want{whole(2)}, "a0,a2"},
		"no faulty GPU":                   {changed(node("a", 3, nil), 1, func(g *model.GPU) { g.Fault = "Xid 79" }), []placement.Want{whole(2)}, "a0,a2"},
		"no memory that others hold":      {changed(node("a", 3, nil), 1, func(g *model.GPU) { g.UsedByOthers = slice.GiB }), []placement.Want{whole(2)}, "a0,a2"},
		"gpu_mem is for each GPU":         {changed(node("a", 2, nil), 1, func(g *model.GPU) { g.UsedByOthers = 6 * slice.GiB }), []placement.Want{tenGiB}, "a0,a1"},
		"it joins no share of 0":          {node("a", 3, nil), []placement.Want{noShare, tenGiB}, "a1,a2"},
		"no share of 0 joins it":          {node("a", 3, nil), []placement.Want{tenGiB, noShare}, "a2"},
		"never across nodes": {
			slices.Concat(node("a", 4, nil), node("b", 2, nil)), []placement.Want{on("a0"), whole(4)},
			"needs 4 whole GPUs of one model on one node, and finds at most 3; of 6 GPUs, 1 is in use and 2 are on a node with fewer than 4 of that model",
		},
	} {
		if got := placeSets(c.gpus, c.wants...); got != c.got {
			t.Errorf("%s: got %q, want %q", name, got, c.got)
		}
	}
}

func TestSmallestCardOfASetDecidesItsMemory(t *testing.T) {
	gpus := changed(node("a", 2, nil), 1, func(g *model.GPU) { g.Memory = 15 * slice.GiB })
	if booking, _ := placement.NewLedger(gpus).Find(whole(2)); len(booking.GPUs) != 2 || booking.Memory != 15*slice.GiB {
		t.Errorf("%+v", booking)
	}
}

func TestParkedReplicaKeepsItsResidualAndItsRoomToWakeOnEveryGPU(t *testing.T) {
	ledger := placement.NewLedger(node("a", 2, nil))
	parked, _ := ledger.Find(with(whole(2), func(w *placement.Want) { w.ParkAfter, w.ParkPath, w.Memory = 1, "/sleep", 4*slice.GiB }))
	parked.Parked, parked.Residual = true, slice.GiB
	ledger.Book(parked)
	small := func(gib slice.Bytes, givesWay bool) placement.Want {
		return with(whole(1), func(w *placement.Want) { w.Request, w.Memory, w.GivesWay = 0, gib*slice.GiB, givesWay })
	}
	for _, uuid := range parked.GPUs {
		if !ledger.Fits(uuid, small(15, true)) || ledger.Fits(uuid, small(16, true)) || ledger.Fits(uuid, small(1, false)) {
			t.Errorf("%s: %+v", uuid, ledger.Usage())
		}
	}
	awake, neighbour := parked, small(1, true)
	awake.Parked = false
	ledger.Book(neighbour.Booking(ledger.GPU("a1")))
	if ledger.AllowsChange(parked, awake) {
		t.Error("it may wake beside a replica on its second GPU")
	}
}

func TestCountThatNoNodeHasCouldNeverFit(t *testing.T) {
	gpus := slices.Concat(node("a", 2, nil), changed(node("b", 4, nil), 0, func(g *model.GPU) { g.Model = "L4" }))
	gpus[3].Fault = "Xid 79"
	if err := placement.CouldEverFit(gpus, whole(3).Ask); err != nil {
		t.Error(err)
	}
	if err := placement.CouldEverFit(nil, whole(64).Ask); err != nil {
		t.Error(err)
	}
	if err := placement.CouldEverFit(gpus, whole(4).Ask); err == nil || !strings.Contains(err.Error(), "the most that a node has is 3 (T4)") {
		t.Error(err)
	}
	ask := whole(2).Ask
	ask.Model = "L4"
	if err := placement.CouldEverFit(gpus, ask); err == nil || !strings.Contains(err.Error(), "1 is on a node with fewer than 2 of that model") {
		t.Error(err)
	}
}

func TestNoFreeSetIsBetterConnectedThanTheChosenOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var gpus []model.GPU
		for _, name := range []string{"a", "b"} {
			links := rapid.SliceOfN(rapid.IntRange(1, 9), 36, 36).Draw(t, "links")
			gpus = append(gpus, node(name, rapid.IntRange(1, 6).Draw(t, "gpus"), func(i, j int) model.Link { return model.Link(links[6*i+j]) })...)
		}
		// quality is 0 for GPUs that are not on one node, since no link joins those.
		quality := func(set []model.GPU) int {
			weakest, sum := model.Link(100), model.Link(0)
			for i, a := range set {
				for _, b := range set[:i] {
					weakest, sum = min(weakest, a.Links.ByUUID()[b.UUID]), sum+a.Links.ByUUID()[b.UUID]
				}
			}
			return int(weakest*1000 + min(weakest, 1)*sum)
		}
		ledger, free := placement.NewLedger(gpus), slices.Clone(gpus)
		for _, count := range rapid.SliceOfN(rapid.IntRange(2, 4), 1, 3).Draw(t, "counts") {
			best := 0
			for mask := range uint(1) << len(free) {
				if bits.OnesCount(mask) != count {
					continue
				}
				var set []model.GPU
				for i, gpu := range free {
					if mask&(1<<i) != 0 {
						set = append(set, gpu)
					}
				}
				best = max(best, quality(set))
			}
			booking, found := ledger.Find(whole(count))
			chosen := slices.DeleteFunc(slices.Clone(free), func(gpu model.GPU) bool { return !booking.GPUs.Has(gpu.UUID) })
			if found != (best > 0) || found && (len(chosen) != count || quality(chosen) != best) {
				t.Fatalf("it chose %v, and the best set has the quality %d", booking.GPUs, best)
			}
			ledger.Book(booking)
			free = slices.DeleteFunc(free, func(gpu model.GPU) bool { return booking.GPUs.Has(gpu.UUID) })
		}
	})
}
