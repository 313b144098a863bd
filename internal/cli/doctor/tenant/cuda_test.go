package tenant

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// openStandIn leaves the test's goroutine locked to its thread, which then ends with it.
func openStandIn(t *testing.T, flags ...string) (*cudaDevice, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libcuda.so.1")
	if output, err := exec.Command("cc", append(flags, "-shared", "-fPIC", "-o", path, "testdata/cuda.c")...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	runtime.LockOSThread()
	return openCUDA(path)
}

func TestCUDACallsThroughPurego(t *testing.T) {
	t.Setenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "25")
	t.Setenv("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "0=1024M")
	d, err := openStandIn(t)
	if err != nil {
		t.Fatal(err)
	}
	ask := func(request Request) Reply {
		t.Helper()
		reply, err := handleRequest(d, request)
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
	first, again, worked := ask(Request{Sum: true}), ask(Request{Sum: true}), ask(Request{Work: 1, Sum: true})
	if first.SMs != 32 || first != again || worked.Sum == first.Sum || worked.Rate <= 0 {
		t.Errorf("the replies are %+v, %+v, and after a run %+v", first, again, worked)
	}
	// The stand-in's context takes 500 MiB of the cap.
	if got := ask(Request{AllocateUpTo: 2 * slice.GiB}); !got.AllocationRefused || got.Allocated != 496*slice.MiB {
		t.Errorf("under a cap it got %+v", got)
	}
}

func TestADriverThatFailsNamesTheCall(t *testing.T) {
	if _, err := openStandIn(t, "-DcuMemAlloc_v2=cuMemAlloc"); !strings.HasSuffix(fmt.Sprint(err), "lacks cuMemAlloc_v2") {
		t.Error(err)
	}
	t.Setenv("BREAK", "compiler")
	if _, err := openStandIn(t); fmt.Sprint(err) != "cuModuleLoadData gave error 221 (CUDA_ERROR_JIT_COMPILER_NOT_FOUND)" {
		t.Error(err)
	}
}
