package doctor

import (
	"errors"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

func TestTheToolkitIsNeededWhereContainersRun(t *testing.T) {
	for things, want := range map[string]verdict{
		"":                                    warned,
		"docker":                              failed,
		"docker nvidia-ctk":                   passed,
		"containerd " + operatorToolkit + "=": passed,
		"podman nvidia-ctk etc/cdi/other.yaml=kind:example.com/nic":     failed,
		"podman nvidia-ctk var/run/cdi/nvidia.yaml=kind:nvidia.com/gpu": passed,
		"$KUBERNETES_SERVICE_HOST":                                      passed,
		".dockerenv=":                                                   passed,
	} {
		d := Doctor{Driver: &gpu.Driver{}, Machine: machine(strings.Fields(things)...)}
		if got := d.checkToolkit(nil); got.verdict != want {
			t.Errorf("with %q, want %s, got %+v", things, want, got)
		}
	}
}

func TestTheCureForNoDriverFitsThePlace(t *testing.T) {
	for things, remedy := range map[string]string{"": "nvidia-smi", "$KUBERNETES_SERVICE_HOST": "runtimeClassName"} {
		if err := NoDriver(errors.New("no driver"), machine(things)); !strings.Contains(err.Error(), remedy) {
			t.Errorf("with %q: %v", things, err)
		}
	}
}
