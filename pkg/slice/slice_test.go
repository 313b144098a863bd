package slice_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

const gib = slice.GiB

// annotations reads "request=0.25 mem=2Gi".
func annotations(text string) map[string]string {
	keys := map[string]string{
		"request": slice.KeyRequest, "limit": slice.KeyLimit, "partition": slice.KeyPartition, "mem": slice.KeyMemory,
		"sharing": slice.KeySharing, "id": slice.KeyGPUID, "affinity": slice.KeyAffinity, "model": slice.KeyModel,
		"count": slice.KeyCount, "after": slice.KeyParkAfter, "park": slice.KeyParkPath, "wake": slice.KeyWakePath,
	}
	out := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		out[keys[key]] = value
	}
	return out
}

func TestDefaultsFollowFromWhatIsAsked(t *testing.T) {
	type booked struct {
		Compute, Limit slice.Share
		Memory         slice.Bytes
		Mode           slice.Mode
	}
	for text, want := range map[string]booked{
		"request=0.25":                           {250, 250, 4 * gib, slice.Spatial},
		"limit=50%":                              {500, 500, 8 * gib, slice.Spatial},
		"request=0.25 mem=2Gi":                   {250, 250, 2 * gib, slice.Spatial},
		"request=0.01":                           {10, 10, slice.MinMemory, slice.Spatial},
		"request=0.25 limit=1":                   {250, 1000, 4 * gib, slice.Temporal},
		"request=0 limit=0.5":                    {0, 500, slice.MinMemory, slice.Temporal},
		"request=0.25 limit=1 sharing=Spatial":   {250, 1000, 4 * gib, slice.Spatial},
		"request=0.25 sharing=temporal":          {250, 250, 4 * gib, slice.Temporal},
		"partition=25":                           {250, 1000, 4 * gib, slice.Spatial},
		"request=0.5 limit=1 partition=50%":      {250, 1000, 4 * gib, slice.Spatial},
		"request=0.5 limit=1 partition=100":      {500, 1000, 8 * gib, slice.Temporal},
		"request=0.25 partition=25 mem=1Gi":      {62, 250, gib, slice.Spatial},
		"mem=4Gi":                                {250, 1000, 4 * gib, slice.Temporal},
		"mem=16Gi":                               {1000, 1000, 16 * gib, slice.Temporal},
		"mem=2Gi sharing=spatial":                {125, 1000, 2 * gib, slice.Spatial},
		"mem=1073741824 request=0.3 limit=0.300": {300, 300, gib, slice.Spatial},
	} {
		ask, err := slice.Parse(annotations(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		size := ask.On(16 * gib)
		if diff := cmp.Diff(want, booked{size.Compute, ask.Limit, size.Memory, ask.Mode}); diff != "" {
			t.Errorf("%s: -want +got:\n%s", text, diff)
		}
	}
}

func TestNoGPUKeyMeansTheCPU(t *testing.T) {
	if ask, err := slice.Parse(map[string]string{"topic": "images"}); ask != nil || err != nil {
		t.Errorf("got %v, %v", ask, err)
	}
}

func TestGPUIDIsAUUIDOrATag(t *testing.T) {
	const uuid = "GPU-0a1b2c3d-0000-1111-2222-333344445555"
	if ask, _ := slice.Parse(annotations("request=1 id=" + strings.ToUpper(uuid))); ask.UUID != uuid || ask.Tags.Affinity != "" {
		t.Errorf("got %#v", ask)
	}
	if ask, _ := slice.Parse(annotations("request=1 id=abcde")); ask.UUID != "" || ask.Tags.Affinity != "abcde" {
		t.Errorf("got %#v", ask)
	}
}

func TestSpellingsOfOneAmountAgree(t *testing.T) {
	for _, text := range []string{"0.25", ".25", "25%", " 25 % ", "0,25", "2.5e-1", "250m", "+0.25", "0.2509", "25\u00a0%", "0.25\n"} {
		if share, err := slice.ParseShare(text); share != 250 || err != nil {
			t.Errorf("share %q: %v, %v", text, share, err)
		}
	}
	for _, text := range []string{"2Gi", "2GiB", "2 gib", "2048Mi", "2,0Gi", "2147483648", "2.147483648e+09", "2097152Ki", " 2Gi "} {
		if size, err := slice.ParseMemory(text); size != 2*gib || err != nil {
			t.Errorf("memory %q: %v, %v", text, size, err)
		}
	}
	for _, text := range []string{"2G", "2GB", "2000M", "2000mb", "2e9"} {
		if size, err := slice.ParseMemory(text); size != 1907*slice.MiB || err != nil {
			t.Errorf("memory %q: %v, %v", text, size, err)
		}
	}
}

func TestRefusalsNameTheKeys(t *testing.T) {
	for text, names := range map[string][]string{
		"request=25":                    {slice.KeyRequest, "more than one GPU", "25%"},
		"request=1.0001":                {slice.KeyRequest, "more than one GPU"},
		"request=NaN":                   {slice.KeyRequest},
		"request=":                      {slice.KeyRequest},
		"request=1e999999999":           {slice.KeyRequest},
		"request=0":                     {slice.KeyRequest, "CPU"},
		"request=0.005":                 {slice.KeyRequest, "smallest spatial share"},
		"limit=-0.5":                    {slice.KeyLimit, "negative"},
		"limit=0.0001":                  {slice.KeyLimit, "smallest"},
		"request=0.5 limit=0.1":         {slice.KeyRequest, slice.KeyLimit},
		"mem=2048":                      {slice.KeyMemory, "2048 bytes", "512Mi"},
		"mem=512M":                      {slice.KeyMemory, "512Mi"},
		"mem=2000m":                     {slice.KeyMemory},
		"mem=9e30":                      {slice.KeyMemory, "more memory"},
		"partition=0.25":                {slice.KeyPartition, "25%"},
		"partition=101":                 {slice.KeyPartition},
		"partition=25 sharing=temporal": {slice.KeyPartition, slice.KeySharing},
		"request=1 sharing=both":        {slice.KeySharing, "spatial"},
		"model=H100":                    {slice.KeyModel, slice.KeyRequest},
		"request=1 id=a affinity=b":     {slice.KeyGPUID, slice.KeyAffinity},
	} {
		_, err := slice.Parse(annotations(text))
		for _, name := range names {
			if err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: the error %v lacks %q", text, err, name)
			}
		}
	}
}

func FuzzAcceptedSliceIsSaneAndPrintsBack(f *testing.F) {
	f.Add("0.25", "1", "50", "2Gi")
	f.Add("12,5 %", "1e0", "100%", "1.5e9")
	f.Fuzz(func(t *testing.T, request, limit, partition, memory string) {
		ask, err := slice.Parse(map[string]string{
			slice.KeyRequest: request, slice.KeyLimit: limit, slice.KeyPartition: partition, slice.KeyMemory: memory,
		})
		if err != nil {
			return
		}
		size := ask.On(80 * gib)
		if size.Compute < 0 || size.Compute > ask.Limit || ask.Limit > slice.Whole || size.Memory < slice.MinMemory {
			t.Fatalf("%#v books %+v", ask, size)
		}
		share, _ := slice.ParseShare(size.Compute.String())
		bytes, _ := slice.ParseMemory(size.Memory.String())
		if got := (slice.Size{Compute: share, Memory: bytes}); got != size {
			t.Fatalf("%+v reads back as %+v", size, got)
		}
	})
}
