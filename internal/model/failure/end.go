package failure

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// LastLines is how many lines from the end of a replica's output are searched for the cause of its exit.
const LastLines = 100

// ExitInfo is what a back end knows about a replica that exited without being asked to.
type ExitInfo struct {
	// Code is the exit code.
	Code int
	// Signal is the signal that killed a host process, or 0. If it is set, Code means nothing.
	Signal syscall.Signal
	// OutOfMemory says that the kernel killed the replica for lack of host memory.
	OutOfMemory bool
	// Cap is the replica's GPU memory limit, and Peak is the most that it was seen to use. Both are 0 for a replica on
	// the CPU.
	Cap, Peak slice.Bytes
	// Lines are the last lines of the replica's output.
	Lines []string
}

var (
	// gpuOutOfMemory matches how CUDA, PyTorch, TensorFlow, ONNX Runtime and llama.cpp report a failed GPU allocation.
	gpuOutOfMemory = regexp.MustCompile(`(?i)cuda.*out[ _]of[ _]memory|cudaErrorMemoryAllocation|cudaMalloc failed|` +
		`CUBLAS_STATUS_ALLOC_FAILED|OOM when allocating`)
	// ncclLacksShm matches how NCCL reports that it cannot make one of its files in /dev/shm.
	ncclLacksShm = regexp.MustCompile(`(?:creating shared memory segment|failed to extend) /dev/shm/nccl-`)
	// errorWords matches a line of output that probably reports an error.
	errorWords = regexp.MustCompile(`(?i)error|exception|fatal|failed|invalid|unrecognized|not defined`)
)

// Killed reports whether the replica was ended by SIGKILL.
func (e ExitInfo) Killed() bool {
	return e.Signal == syscall.SIGKILL || e.Code == 128+int(syscall.SIGKILL)
}

// Ended works out why a replica of f exited, and describes the cause for the function's status.
func Ended(f *function.Function, e ExitInfo) Failure {
	// Container engines and shells give these exit codes the same meanings.
	const engineFailed, cannotRun, notFound = 125, 126, 127
	description := fmt.Sprint("it exited with code ", e.Code)
	if e.Signal != 0 {
		description = fmt.Sprintf("it was ended by signal %d (%s)", e.Signal, e.Signal)
	}
	if last := likelyCauseLine(e.Lines); last != "" {
		description += fmt.Sprintf(" after printing %q", Excerpt(last))
	}
	oomIndex := slices.IndexFunc(e.Lines, gpuOutOfMemory.MatchString)
	shmIndex := slices.IndexFunc(e.Lines, ncclLacksShm.MatchString)
	engine := engineErrorText(e.Lines)
	switch {
	case e.OutOfMemory:
		if limits := f.Deployment.Limits; limits != nil && limits.Memory != "" && !f.OnHost() {
			return Failure{HostMemory,
				"it ran out of host memory, and was killed; raise limits.memory, which is " + limits.Memory}
		}
		return Failure{HostMemory, "it was killed, as its machine ran out of host memory"}
	case e.Cap > 0 && oomIndex >= 0:
		return Failure{GPUMemory, fmt.Sprintf("it ran out of GPU memory: %s; raise %s; it printed %q",
			describePeakAndCap(e.Peak, e.Cap), keysForMoreMemory(gpusOf(f)), Excerpt(e.Lines[oomIndex]))}
	case shmIndex >= 0 && !f.OnHost():
		return Failure{Exit, fmt.Sprintf("NCCL has too little shared memory in /dev/shm; raise %s; it printed %q",
			function.KeyShmSize, Excerpt(e.Lines[shmIndex]))}
	case e.Cap > 0 && RefusedByMPS(e.Lines):
		return mpsRefusal(e.Lines[slices.IndexFunc(e.Lines, mpsNotReady.MatchString)])
	// If the container runtime could not run the command, the function printed nothing, so the runtime's error is the
	// first line.
	case len(e.Lines) > 0 && cannotExec.MatchString(e.Lines[0]):
		return NoCommand(e.Lines[0])
	// Docker exits with 127 for any error of its own that mentions a missing file, so 127 alone does not prove a
	// missing command.
	case engine != "" && (e.Code == engineFailed || e.Code == cannotRun),
		e.Code == notFound && runtimeError.MatchString(engine):
		return NotStarted(engine)
	case e.Code == notFound:
		return NoCommand(description)
	}
	if len(e.Lines) > 0 {
		description += "; see faas-cli logs"
	}
	return Failure{Exit, description}
}

// RelevantLines reduces a replica's output to the few lines that Ended needs to reach the same result.
func RelevantLines(lines []string) (relevant []string) {
	if len(lines) == 0 {
		return nil
	}
	if runtimeError.MatchString(engineErrorText(lines)) {
		return lines // The function never ran, so there are only a few lines.
	}
	for _, cause := range []*regexp.Regexp{gpuOutOfMemory, ncclLacksShm, mpsNotReady} {
		if i := slices.IndexFunc(lines, cause.MatchString); i >= 0 {
			relevant = append(relevant, lines[i])
		}
	}
	// Ended treats the first line specially if it is the runtime's error. Otherwise an empty line takes the first
	// place, so that no other line is mistaken for that error.
	first := ""
	if cannotExec.MatchString(lines[0]) {
		first = lines[0]
	}
	return slices.Concat([]string{first}, relevant, []string{likelyCauseLine(lines)})
}

// OverCap returns the failure of a replica that is stopped for using more GPU memory than its limit on one of its GPUs.
func OverCap(used, limit slice.Bytes, gpus int) Failure {
	return Failure{GPUMemory,
		fmt.Sprintf("it went over its GPU memory: %s; raise %s", describePeakAndCap(used, limit), keysForMoreMemory(gpus))}
}

// keysForMoreMemory names what to raise for a replica that lacks memory on that many GPUs.
func keysForMoreMemory(gpus int) string {
	if gpus < 2 {
		return slice.KeyMemory
	}
	return fmt.Sprintf("%s, or %s if it is set, which is for each of the %d GPUs", slice.KeyCount, slice.KeyMemory, gpus)
}

func gpusOf(f *function.Function) int {
	if f.Slice == nil {
		return 0
	}
	return f.Slice.GPUs()
}

func describePeakAndCap(peak, limit slice.Bytes) string {
	if peak == 0 {
		return fmt.Sprintf("its cap is %s, and it ended before its use was sampled", limit)
	}
	return fmt.Sprintf("its peak was %s, and its cap is %s", (peak+slice.MiB-1)/slice.MiB*slice.MiB, limit)
}

// likelyCauseLine picks the line of output that most likely explains an exit. That is a Go panic's first line, which
// comes before a long stack trace; or else the last line near the end that mentions an error; or else the last line
// that is not blank.
func likelyCauseLine(lines []string) string {
	const nearTheEnd = 60
	var last, errorLine string
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") {
			return line
		}
		if strings.TrimSpace(line) != "" {
			last = line
			if len(lines)-i <= nearTheEnd && errorWords.MatchString(line) {
				errorLine = line
			}
		}
	}
	return cmp.Or(errorLine, last)
}
