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

// LastLines is how many of a replica's last lines are looked at.
const LastLines = 100

// End is what is known of a replica that ended by itself.
type End struct {
	// Code is its exit code. A host process may have a Signal in its place.
	Code   int
	Signal syscall.Signal
	// OutOfMemory says that the kernel killed it for host memory.
	OutOfMemory bool
	// Cap is its GPU memory, and Peak the most that it was seen to use. Both are 0 on the CPU.
	Cap, Peak slice.Bytes
	// Lines are its last.
	Lines []string
}

var (
	// gpuFull matches how CUDA, PyTorch, TensorFlow, ONNX Runtime and llama.cpp report a refused allocation.
	gpuFull   = regexp.MustCompile(`(?i)cuda.*out[ _]of[ _]memory|cudaErrorMemoryAllocation|cudaMalloc failed|CUBLAS_STATUS_ALLOC_FAILED|OOM when allocating`)
	complains = regexp.MustCompile(`(?i)error|exception|fatal|failed|invalid|unrecognized|not defined`)
)

// Killed tells whether it got SIGKILL.
func (e End) Killed() bool { return e.Signal == syscall.SIGKILL || e.Code == 128+int(syscall.SIGKILL) }

// Ended tells why a replica ended.
func Ended(f *function.Function, e End) Failure {
	// As container engines and shells have them.
	const engineFailed, cannotRun, notFound = 125, 126, 127
	how := fmt.Sprint("it exited with code ", e.Code)
	if e.Signal != 0 {
		how = fmt.Sprintf("it was ended by signal %d (%s)", e.Signal, e.Signal)
	}
	if last := lastWords(e.Lines); last != "" {
		how += fmt.Sprintf(" after printing %q", Excerpt(last))
	}
	full, engine := slices.IndexFunc(e.Lines, gpuFull.MatchString), engineSaid(e.Lines)
	switch {
	case e.OutOfMemory:
		if limits := f.Deployment.Limits; limits != nil && limits.Memory != "" && !f.OnHost() {
			return Failure{HostMemory, "it ran out of host memory, and was killed; raise limits.memory, which is " + limits.Memory}
		}
		return Failure{HostMemory, "it was killed, as its machine ran out of host memory"}
	case e.Cap > 0 && full >= 0:
		return Failure{GPUMemory, fmt.Sprintf("it ran out of GPU memory: %s; raise %s; it printed %q", against(e.Peak, e.Cap), slice.KeyMemory, Excerpt(e.Lines[full]))}
	case e.Cap > 0 && RefusedByMPS(e.Lines):
		return refused(e.Lines[slices.IndexFunc(e.Lines, mpsNotReady.MatchString)])
	// Where the runtime speaks, the function has printed nothing.
	case len(e.Lines) > 0 && noExec.MatchString(e.Lines[0]):
		return NoCommand(e.Lines[0])
	// Docker exits with 127 for any error of its own that speaks of a missing file.
	case engine != "" && (e.Code == engineFailed || e.Code == cannotRun), e.Code == notFound && runtimeError.MatchString(engine):
		return NotStarted(engine)
	case e.Code == notFound:
		return NoCommand(how)
	}
	if len(e.Lines) > 0 {
		how += "; see faas-cli logs"
	}
	return Failure{Exit, how}
}

// Telling gives the few lines that Ended would go by.
func Telling(lines []string) (telling []string) {
	if len(lines) == 0 {
		return nil
	}
	if runtimeError.MatchString(engineSaid(lines)) {
		return lines // The function has not run, so they are few.
	}
	if i := slices.IndexFunc(lines, gpuFull.MatchString); i >= 0 {
		telling = append(telling, lines[i])
	}
	if i := slices.IndexFunc(lines, mpsNotReady.MatchString); i >= 0 {
		telling = append(telling, lines[i])
	}
	// The first line counts only where it is the runtime's, and must keep any other from passing for that.
	first := ""
	if noExec.MatchString(lines[0]) {
		first = lines[0]
	}
	return slices.Concat([]string{first}, telling, []string{lastWords(lines)})
}

// OverCap is a replica that is stopped for the GPU memory that it uses.
func OverCap(used, most slice.Bytes) Failure {
	return Failure{GPUMemory, fmt.Sprintf("it went over its GPU memory: %s; raise %s", against(used, most), slice.KeyMemory)}
}

func against(peak, most slice.Bytes) string {
	if peak == 0 {
		return fmt.Sprintf("its cap is %s, and it ended before its use was sampled", most)
	}
	return fmt.Sprintf("its peak was %s, and its cap is %s", (peak+slice.MiB-1)/slice.MiB*slice.MiB, most)
}

// lastWords picks the line that most likely says why: the last near the end that speaks of an error, or else the last of all.
// A Go program says why before its stack, and not after.
func lastWords(lines []string) string {
	const nearTheEnd = 60
	var last, complaint string
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") {
			return line
		} else if strings.TrimSpace(line) != "" {
			if last = line; len(lines)-i <= nearTheEnd && complains.MatchString(line) {
				complaint = line
			}
		}
	}
	return cmp.Or(complaint, last)
}
