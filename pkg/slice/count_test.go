package slice_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestCountAsksForWholeGPUs(t *testing.T) {
	for text, want := range map[string]struct {
		gpus   int
		memory slice.Bytes
		words  string
	}{
		"count=1":                    {1, 16 * gib, "1.00, spatial"},
		"count=1 after=1m":           {1, 16 * gib, "1.00, temporal"},
		"count=2":                    {2, 16 * gib, "2 whole GPUs"},
		"count=2.0 sharing=temporal": {2, 16 * gib, "2 whole GPUs"},
		"count=4 mem=10Gi":           {4, 10 * gib, "4 whole GPUs, 10Gi on each"},
		"count=64 after=1m park=/sleep wake=/wake": {64, 16 * gib, "64 whole GPUs"},
	} {
		ask, err := slice.Parse(annotations(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		size := slice.Size{Compute: slice.Whole, Memory: want.memory}
		if ask.GPUs() != want.gpus || ask.On(16*gib) != size || ask.String() != want.words || want.gpus > 1 && ask.Mode != slice.Temporal {
			t.Errorf("%s gives %q: %#v", text, ask, ask)
		}
	}
	if ask, err := slice.Parse(annotations("count=0")); ask != nil || err != nil {
		t.Errorf("a count of 0 gives %v, %v", ask, err)
	}
}

func TestRefusalsOfACountNameTheCure(t *testing.T) {
	for text, words := range map[string][]string{
		"count=":                  {slice.KeyCount, "whole number"},
		"count=two":               {slice.KeyCount, "whole number"},
		"count=-1":                {slice.KeyCount, "whole number"},
		"count=NaN":               {slice.KeyCount, "whole number"},
		"count=0.5":               {slice.KeyCount, slice.KeyRequest},
		"count=65":                {slice.KeyCount, "limit of 64"},
		"count=2 request=0.5":     {slice.KeyCount, slice.KeyRequest},
		"count=1 partition=50":    {slice.KeyCount, slice.KeyPartition},
		"count=0 mem=2Gi":         {slice.KeyCount, slice.KeyMemory, "no GPU"},
		"count=0 model=H100":      {slice.KeyCount, slice.KeyModel, "no GPU"},
		"count=2 sharing=spatial": {slice.KeySharing, "MPS"},
		"count=2 after=1m":        {slice.KeyParkAfter, "checkpoint", slice.KeyParkPath, "com.openfaas.scale.zero"},
		"count=2 id=GPU-0a1b2c3d-0000-1111-2222-333344445555": {slice.KeyGPUID, slice.KeyCount},
	} {
		_, err := slice.Parse(annotations(text))
		for _, word := range words {
			if err == nil || !strings.Contains(err.Error(), word) {
				t.Errorf("%s: the error %v lacks %q", text, err, word)
			}
		}
	}
}

func FuzzAcceptedCountIsInRangeAndPrintsBack(f *testing.F) {
	for _, text := range []string{"0", " 2\n", "+4", "8.0", "1e1", "-0", "Inf", "0x1p3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		count, err := slice.ParseCount(text)
		if err != nil {
			return
		}
		ask, err := slice.Parse(map[string]string{slice.KeyCount: strconv.Itoa(count)})
		if err != nil || count < 0 || count > slice.MaxCount || (ask == nil) != (count == 0) || ask != nil && ask.GPUs() != count {
			t.Fatalf("%q is read as %d, which gives %#v, %v", text, count, ask, err)
		}
	})
}
