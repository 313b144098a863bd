package local_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// doctorCommand gives a doctor's command line, and the variable that marks its processes.
func doctorCommand(t *testing.T, flags ...string) (cmd *exec.Cmd, mark string) {
	mark = fmt.Sprint("DOCTOR_TEST=", t.Name(), os.Getpid())
	cmd = exec.CommandContext(t.Context(), binaries.Provider, append([]string{"doctor"}, flags...)...)
	cmd.Env = []string{mark, "GORACE=atexit_sleep_ms=0"}
	return cmd, mark
}

// environsWith gives the environment of each process that has the variable, by PID.
func environsWith(variable string) map[int][]string {
	found := map[int][]string{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if environ, _ := proc.Environ(); slices.Contains(environ, variable) {
			found[proc.PID] = environ
		}
	}
	return found
}

func TestDoctorOnSimulatedGPUsClaimsNoMeasurement(t *testing.T) {
	t.Parallel()
	doctor, mark := doctorCommand(t, "--simulate-gpus", "1x16Gi,1x8Gi", "--gpus", "1")
	data, err := doctor.CombinedOutput()
	output := string(data)
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	harness.Must(t, harness.Contains(output, "Simulated 8Gi", "ran   SM share", "ran   memory cap", "ran   time share", "ran   wake time"))
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "[simulated] ") || regexp.MustCompile(`16Gi|\d(%|m?s\b| SMs)`).MatchString(line) {
			t.Errorf("it printed %q", line)
		}
	}
	if left := environsWith(mark); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestDoctorExitsWithOneAndSaysWhy(t *testing.T) {
	t.Parallel()
	cases := map[string]string{
		"--simulate-gpus 1x16Gi":          `FAIL  wake time .*\n.*cure: .*\n(.* skip .*\n)+.*\[simulated\] 1 of the checks failed\n$`,
		"--simulate-gpus 1x16Gi --gpus 3": `^faas-slice: --gpus: "3" names none.*\n$`,
		"--simulate-gpus many":            `^faas-slice: --simulate-gpus: .*\n$`,
	}
	if _, err := gpu.Open(); err != nil {
		cases[""] = `^faas-slice: no NVIDIA driver was found.*; install NVIDIA's driver.*\n$`
	}
	for flags, pattern := range cases {
		doctor, _ := doctorCommand(t, strings.Fields(flags)...)
		doctor.Env = append(doctor.Env, "FAAS_SLICE_SIMULATED_FAIL=restore")
		if output, err := doctor.CombinedOutput(); doctor.ProcessState.ExitCode() != 1 || !regexp.MustCompile(pattern).Match(output) {
			t.Errorf("%q gave %v:\n%s", flags, err, output)
		}
	}
}

func TestDoctorLeavesNothingAfterCtrlC(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"under MPS", "held"} {
		t.Run(when, func(t *testing.T) {
			// With so many cards, the moment comes again where the test has missed it.
			doctor, mark := doctorCommand(t, "--simulate-gpus", "64x16Gi")
			var output strings.Builder
			doctor.Stderr, doctor.SysProcAttr = &output, &syscall.SysProcAttr{Setpgid: true}
			harness.Must(t, doctor.Start())
			var pipes string
			harness.Eventually(t, func() error {
				for pid, environ := range environsWith(mark) {
					for _, variable := range environ {
						if dir, found := strings.CutPrefix(variable, "CUDA_MPS_PIPE_DIRECTORY="); found {
							pipes = dir
						}
					}
					if state, _ := (simulated.Checkpoints{}).State(pid); pipes != "" && (when == "under MPS" || state != gpu.Running) {
						return nil
					}
				}
				return fmt.Errorf("no tenant is %s", when)
			})
			// A terminal signals the whole group.
			harness.Must(t, syscall.Kill(-doctor.Process.Pid, syscall.SIGINT))
			if err := doctor.Wait(); doctor.ProcessState.ExitCode() != 1 || output.String() != "faas-slice: [simulated] interrupted\n" {
				t.Errorf("%v: %s", err, &output)
			}
			if left := environsWith(mark); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
			if _, err := os.Stat(filepath.Join(pipes, "..", "..")); !os.IsNotExist(err) {
				t.Errorf("the folder around %s is still there: %v", pipes, err)
			}
		})
	}
}
