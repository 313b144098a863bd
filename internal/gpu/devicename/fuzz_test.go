package devicename

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func specDirWith(t *testing.T, management string) SpecDir {
	d := SpecDir(t.TempDir())
	if err := os.WriteFile(d.managementSpec(), []byte(management), 0o600); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestSpecWhoseAliasesExplodeIsRefused(t *testing.T) {
	d := specDirWith(t, "a: &a "+strings.Repeat("x", 100_000)+"\nb: ["+strings.Repeat("*a,", 300)+"]")
	if err := d.Check("GPU-0", 0); err == nil || !strings.Contains(err.Error(), "aliases add more") {
		t.Errorf("it gave %v", err)
	}
}

func FuzzNarrowedSpecHasNoOtherGPU(f *testing.F) {
	f.Add("devices: [{name: all, containerEdits: {deviceNodes: &n [{path: /dev/nvidia0}, {path: /dev/nvidia1}, null]}}]\n" +
		"containerEdits: {deviceNodes: *n}")
	f.Fuzz(func(t *testing.T, management string) {
		spec, err := specDirWith(t, management).narrowedSpec("GPU-1", 1)
		if err != nil {
			return
		}
		for _, node := range slices.Concat(spec.ContainerEdits.DeviceNodes, spec.Devices[0].ContainerEdits.DeviceNodes) {
			if node.Path != "/dev/nvidia1" && !slices.Contains(controlNodes, node.Path) {
				t.Fatalf("it gives %s", node.Path)
			}
		}
	})
}
