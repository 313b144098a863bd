package doctor

import (
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
)

type libraryOfVersion struct {
	gpu.Library
	version string
	ret     nvml.Return
}

func (l libraryOfVersion) SystemGetDriverVersion() (string, nvml.Return) { return l.version, l.ret }

func TestADriversVersionSaysWhatItWouldStop(t *testing.T) {
	for _, c := range []struct {
		library libraryOfVersion
		verdict verdict
		says    string
	}{
		{libraryOfVersion{version: "565.57.01"}, failed, "cannot enforce time shares"},
		{libraryOfVersion{version: "570.86.15"}, warned, "CUDA 13"},
		{libraryOfVersion{version: "575.57.08"}, warned, "CUDA 13"},
		{libraryOfVersion{version: "580.65.06"}, passed, "version 580.65.06"},
		{libraryOfVersion{version: "610.57.04"}, warned, "reported to kill"},
		{libraryOfVersion{version: "1000.1"}, passed, "version 1000.1"},
		{libraryOfVersion{version: "beta"}, warned, "no known form"},
		{libraryOfVersion{ret: nvml.ERROR_UNKNOWN}, failed, "cannot read its version"},
	} {
		d := Doctor{Driver: &gpu.Driver{Library: c.library}}
		got := d.checkDriver(gpu.Inventory{GPUs: make([]model.GPU, 1)})
		if got.verdict != c.verdict || !strings.Contains(got.text, c.says) || (got.remedy == "") != (c.verdict == passed) {
			t.Errorf("%+v gave %+v", c.library, got)
		}
	}
}
