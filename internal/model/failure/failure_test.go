package failure_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestEndIsToldByItsTellingLinesAsByAll(t *testing.T) {
	for _, c := range []struct {
		code   int
		output string
		reason failure.Reason
		text   string
	}{
		{1, "loading\nggml_backend_cuda_buffer_type_alloc_buffer: allocating 4096.00 MiB on device 0: cudaMalloc failed: out of memory\nexiting", failure.GPUMemory, "peak was 1Gi, and its cap is 2Gi"},
		{1, "RuntimeError: CUDA error: out of memory\nCompile with TORCH_USE_CUDA_DSA", failure.GPUMemory, "CUDA error"},
		{1, "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 807: unknown\nexiting", failure.MPSRefused, "Error 807"},
		{1, "ggml_cuda_init: failed to initialize CUDA: MPS server is not ready to accept new MPS client requests", failure.MPSRefused, "ggml"},
		{1, "Error while creating shared memory segment /dev/shm/nccl-aKifJm (size 4194656)\nRuntimeError: the engine failed", failure.Exit, "raise faas-slice/shm-size"},
		{1, "cuInit gave CUDA_ERROR_MPS_SERVER_NOT_READY", failure.MPSRefused, "faas-slice doctor"},
		{1, "File \"torch/cuda/__init__.py\", line 807, in _lazy_init", failure.Exit, "line 807"},
		{2, "flag provided but not defined: -x\nUsage:\n  -y\tsets y", failure.Exit, "not defined: -x"},
		{1, "error: no such file\ncleaning up before exit...", failure.Exit, "no such file"},
		{1, "an old error" + strings.Repeat("\nserved", 70), failure.Exit, `"served"`},
		{1, "MemoryError: out of memory", failure.Exit, "code 1"},
		{2, "panic: no weights\n\ngoroutine 1 [running]:\nmain.main()", failure.Exit, `"panic: no weights"`},
		{1, "exec /app: exec format error", failure.Command, "format"},
		{127, "docker: Error response from daemon: unable to start container process: exec: \"vlm\": executable file not found in $PATH\nRun 'docker run --help'", failure.Command, "vlm"},
		{125, "docker: Error response from daemon: could not select device driver\nRun 'docker run --help'", failure.Other, "device driver"},
		{127, "docker: Error response from daemon: failed to create shim task: OCI runtime create failed: runc create failed: unable to start container process: " +
			"error during container init: error running hook #0: exit status 1, stdout: , stderr: Auto-detected mode as 'legacy'\n" +
			"nvidia-container-cli: initialization error: load library failed: libnvidia-ml.so.1: cannot open shared object file: no such file or directory: unknown.",
			failure.Other, "cannot load the driver; install NVIDIA's driver"},
		{127, "docker: Error response from daemon: error while creating mount source path '/srv/x': no such file or directory", failure.Other, "mount source path"},
		{127, "Error: runc: unable to start container process: error mounting \"/x\": no such file or directory: OCI runtime attempted to invoke a command that was not found", failure.Other, "error mounting"},
		{126, "Error: setting up CDI devices: unresolvable CDI devices nvidia.com/gpu=GPU-a", failure.Other, "nvidia-ctk cdi generate"},
		{125, "docker: Error response from daemon: " + strings.Repeat("wrapped: ", 400) + "the cause", failure.Other, "wrapped: the cause"},
		{127, "Error: ffmpeg is missing", failure.Command, "ffmpeg"},
		{127, "starting\nsh: 1: vlm: not found", failure.Command, "vlm"},
		{1, "starting\nexec: \"ffmpeg\": executable file not found in $PATH", failure.Exit, "ffmpeg"},
	} {
		end := failure.ExitInfo{Code: c.code, Cap: 2 * slice.GiB, Peak: slice.GiB, Lines: strings.Split(c.output, "\n")}
		all := failure.Ended(&function.Function{}, end)
		end.Lines = failure.RelevantLines(end.Lines)
		if few := failure.Ended(&function.Function{}, end); all.Reason != c.reason || !strings.Contains(all.Text, c.text) || few != all {
			t.Errorf("%q gives %+v, and its telling lines %+v", c.output, all.Text, few.Text)
		}
	}
}

func TestOtherPortsCountOnlyWhileTheNamedOneIsClosed(t *testing.T) {
	for open, want := range map[string]string{
		"":                                    "",
		"10.0.0.1:41235 127.0.0.1:36001":      "",
		"[::]:8080 0.0.0.0:9090":              "",
		"127.0.0.1:8080 10.0.0.1:8080":        "",
		"[::1]:8080 0.0.0.0:9090":             "it listens on [::1]:8080, which",
		"0.0.0.0:8000 [::]:8000 0.0.0.0:8002": "it listens on port 8000, 8002 and not on 8080",
	} {
		sockets := failure.Sockets{Port: 8080}
		for at := range strings.FieldsSeq(open) {
			sockets.Listening = append(sockets.Listening, netip.MustParseAddrPort(at))
		}
		if got := sockets.Hint(&function.Function{}); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s gives %q", open, got)
		}
	}
}
