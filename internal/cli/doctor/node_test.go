package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/model"
)

func TestNVIDIAsDevicePluginIsWarnedOf(t *testing.T) {
	const sockets = "var/lib/kubelet/device-plugins/"
	d := Doctor{Machine: machine(sockets+"kubelet.sock=", sockets+"faas-slice-GPU-a.sock=")}
	if got := d.checkDevicePlugin(); len(got) > 0 {
		t.Errorf("without it: %+v", got)
	}
	d.Machine = machine(sockets + "nvidia-gpu.sock=")
	if got := d.checkDevicePlugin(); len(got) != 1 || got[0].verdict != warned || !strings.Contains(got[0].remedy, "device-plugin=false") {
		t.Errorf("with it: %+v", got)
	}
}

type thirdCard struct{ nvml.Device }

func (thirdCard) GetMinorNumber() (int, nvml.Return) { return 2, nvml.SUCCESS }

func TestInAPodTheDeviceNameIsFollowedThroughFiles(t *testing.T) {
	specWith := func(node string) string {
		return "{cdiVersion: 0.5.0, kind: management.nvidia.com/gpu, devices: [{name: all, containerEdits: {deviceNodes: [{path: " + node + "}]}}]}"
	}
	for _, c := range []struct {
		spec    string
		verdict verdict
		says    string
	}{
		{"", skipped, "no file here shows whether that resolves"},
		{specWith("/dev/nvidia2"), passed, "faas-slice/gpu=GPU-a can be defined"},
		{specWith("/dev/nvidia0"), failed, "lacks /dev/nvidia2"},
		{"[", failed, "cannot be used"},
	} {
		dir := t.TempDir()
		if c.spec != "" {
			if err := os.WriteFile(filepath.Join(dir, "management.nvidia.com-gpu.yaml"), []byte(c.spec), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		d := Doctor{
			Driver: &gpu.Driver{Library: oneCard{card: thirdCard{}}}, Machine: machine("$KUBERNETES_SERVICE_HOST"), Specs: devicename.SpecDir(dir),
		}
		if got := d.checkDeviceName(model.GPU{UUID: "GPU-a"}); len(got) != 1 || got[0].verdict != c.verdict || !strings.Contains(got[0].text, c.says) {
			t.Errorf("with %q: %+v", c.spec, got)
		}
		if written, _ := filepath.Glob(filepath.Join(dir, "faas-slice*")); len(written) > 0 {
			t.Errorf("it left %v", written)
		}

		// Outside a pod, a container that the engine starts says nothing about the Operator's pods.
		d.Machine = machine()
		got := d.checkDeviceName(model.GPU{UUID: "GPU-a"})
		if isSkipped := len(got) == 1 && got[0].verdict == skipped; isSkipped != (c.spec != "") {
			t.Errorf("on the host, with %q: %+v", c.spec, got)
		}
	}
}
