package gpu_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/go-cmp/cmp"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestInventoryThroughGoNVML(t *testing.T) {
	path := filepath.Join(t.TempDir(), "libnvidia-ml.so.1")
	if output, err := exec.Command("cc", "-shared", "-fPIC", "-o", path, "testdata/nvml.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	library := nvml.New(nvml.WithLibraryPath(path))
	if ret := library.Init(); ret != nvml.SUCCESS {
		t.Fatal(ret)
	}
	driver := &gpu.Driver{Library: library}

	h100 := []model.GPU{{
		UUID: "GPU-0abc", Model: "NVIDIA H100", NoMPS: true, NoGate: true, TotalMemory: 81559 * slice.MiB, Memory: (81559 - 480 - 512) * slice.MiB,
	}}
	for selection, skipped := range map[string][]string{
		"": {"MIG", "GPU is lost"}, "all": {"MIG", "GPU is lost"}, "0, 1": {"MIG"}, "GPU-0ABC": nil,
	} {
		inventory, err := driver.Inventory(selection)
		if diff := cmp.Diff(h100, inventory.GPUs); diff != "" || err != nil || !slices.EqualFunc(inventory.SkipMessages(), skipped, strings.Contains) {
			t.Errorf("%q skips %q, %v; -want +got:\n%s", selection, inventory.SkipMessages(), err, diff)
		}
	}
	if _, err := driver.Inventory("0,3"); err == nil || !strings.Contains(err.Error(), `"3"`) {
		t.Errorf("a card that is not there gave %v", err)
	}
	if pids, err := driver.Processes("GPU-0abc"); fmt.Sprint(pids) != "map[4242:0Mi 4343:1Gi]" {
		t.Errorf("the processes are %v, %v", pids, err)
	}
	faults := []string{driver.Fault("GPU-0abc"), driver.Fault("GPU-0abc"), driver.Fault("GPU-0abc"), driver.Fault("GPU-2abc")}
	if faults[0] != "" || !slices.EqualFunc(faults[1:], []string{"Xid 79", "Xid 79", "does not answer"}, strings.Contains) {
		t.Errorf("the faults are %q", faults)
	}
}

func TestEnvOfAnEighth(t *testing.T) {
	booking := &model.Booking{GPUs: model.GPUList{"GPU-a"}, Size: slice.Size{Compute: 125, Memory: 4608 * slice.MiB}, Mode: slice.Spatial}
	want := map[string]string{
		"CUDA_VISIBLE_DEVICES": "GPU-a", "NVIDIA_VISIBLE_DEVICES": "GPU-a", "CUDA_MPS_PIPE_DIRECTORY": "/pipes",
		"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": "12", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=4608M",
		"FAAS_SLICE_GPU_MEM_BYTES": "4831838208", "FAAS_SLICE_GPU_MEM_FRACTION": "0.246",
	}
	if diff := cmp.Diff(want, sliceenv.For(booking, model.GPU{TotalMemory: 16 * slice.GiB}, "/pipes")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestOnlyAReplicaOnASimulatedGPUIsToldSo(t *testing.T) {
	const name = "FAAS_SLICE_GPU_SIMULATED"
	card := model.GPU{TotalMemory: 16 * slice.GiB, Simulated: true}
	onGPU := sliceenv.For(&model.Booking{Size: slice.Size{Memory: slice.GiB}, Mode: slice.Temporal}, card, "")
	onCPU := sliceenv.For(nil, card, "")
	if onGPU[name] != "1" || onCPU[name] != "" {
		t.Errorf("a replica with a slice gets %v, and one without %v", onGPU, onCPU)
	}
	if function.CheckEnvName(name) == nil {
		t.Error("a function may set the variable itself")
	}
}
