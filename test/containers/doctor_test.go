//go:build containers

package containers_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/cli/doctor"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// doctorCommand gives a doctor of one simulated card. It must leave no container, image or file.
func doctorCommand(t *testing.T, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(binaries.Provider, append([]string{"doctor", "--engine=" + engine, "--simulate-gpus=1x16Gi"}, flags...)...)
	scratch := t.TempDir()
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "GORACE=atexit_sleep_ms=0")
	images := runEngine(t, "images", "--all", "--quiet")
	t.Cleanup(func() {
		files, err := os.ReadDir(scratch)
		harness.Must(t, err)
		newImages := slices.DeleteFunc(runEngine(t, "images", "--all", "--quiet"), func(id string) bool { return slices.Contains(images, id) })
		if left := containers(t, "doctor-"); len(left)+len(newImages)+len(files) > 0 {
			t.Errorf("it left the containers %v, the images %v and the files %v", left, newImages, files)
		}
	})
	return cmd
}

// expectDoctor looks for the patterns in a doctor's output, where spaces are squeezed.
func expectDoctor(t *testing.T, cmd *exec.Cmd, exitCode int, patterns ...string) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitCode {
		t.Errorf("it gave %v:\n%s", err, output)
	}
	expectFindings(t, string(output), patterns...)
}

func expectFindings(t *testing.T, output string, patterns ...string) {
	t.Helper()
	t.Log(output)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(regexp.MustCompile(` +`).ReplaceAllString(output, " ")) {
			t.Errorf("the output has no %q", pattern)
		}
	}
}

func TestDoctorRunsItsTenantInContainers(t *testing.T) {
	uid := fmt.Sprintf("UID %d\\b", os.Geteuid())
	expectDoctor(t, doctorCommand(t, "--same-user"), 0,
		`ok engine \S+/`+engine, `ran device`, `ok calls`, `ok processes`, `ran temporal .*`+uid, `ran spatial .*`+uid)
}

func TestDoctorTellsWhetherThisUserCanHoldAnothersContainer(t *testing.T) {
	cmd := doctorCommand(t, "--set-nonroot-user", "--image="+image)
	// The simulated checkpoint calls need this capability for another user's process, and some machines' root lacks it.
	capable, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0)
	harness.Must(t, err)
	switch {
	case !asRoot:
		expectDoctor(t, cmd, 1, `FAIL temporal the container runs as UID 12000.*\n.*cure: pass --same-user`, `ran spatial`)
	case capable == 0:
		expectDoctor(t, cmd, 1, `skip server`, `FAIL temporal this user cannot hold .*operation not permitted`, `ran spatial .*UID 12000`)
	default:
		expectDoctor(t, cmd, 0, `skip server`, `ran temporal .*UID 12000`, `ran spatial .*UID 12000`)
	}
}

func TestDoctorFailsWhereAReplicaCouldNotWriteToItsHome(t *testing.T) {
	homeless := build(t, "localhost/homeless:1", "1", "ENV HOME=/absent")
	t.Cleanup(func() { runEngine(t, "rmi", homeless) })
	expectDoctor(t, doctorCommand(t, "--set-nonroot-user", "--image="+homeless), 1,
		`FAIL device .*as UID 12000, where HOME cannot be written.*\n.*cure: .*HOME`)
}

func TestDoctorPullsNoImage(t *testing.T) {
	expectDoctor(t, doctorCommand(t, "--image=localhost/absent:1"), 1, `FAIL device .*no image "localhost/absent:1"\n.*cure: build or pull`)
}

// The card is taken for a real one, so the engine is asked for it, and cannot give it.
// Podman has no CDI spec here, and Docker's hook finds no driver.
func TestDoctorFailsWhereTheEngineCannotGiveTheCard(t *testing.T) {
	driver, err := simulated.Open("1x16Gi", t.Name())
	harness.Must(t, err)
	cards, err := driver.Inventory("")
	harness.Must(t, err)
	cards.GPUs[0].Simulated = false
	d := doctor.Doctor{
		Driver: driver, Self: []string{binaries.Provider}, Window: 100 * time.Millisecond, Containers: doctor.Containers{Engine: engine},
		Machine: doctor.Machine{Files: os.DirFS("/"), LookPath: exec.LookPath, Getenv: os.Getenv},
	}
	var output strings.Builder
	if err := d.Run(t.Context(), cards, &output); err == nil {
		t.Error("nothing failed")
	}
	expectFindings(t, output.String(), `skip spatial`, map[string]string{
		"docker": `FAIL device .*cannot load the driver.*libnvidia-ml.so.1.*\n.*cure: install NVIDIA's driver`,
		"podman": `FAIL device .*nvidia.com/gpu=` + cards.GPUs[0].UUID + `.*\n.*cure: .*nvidia-ctk cdi generate`,
	}[engine])
}

func TestDoctorFailsWhereItCannotSeeAContainersProcesses(t *testing.T) {
	if engine != "docker" || !asRoot {
		t.Skip("only root can make a PID namespace, and only a daemon's containers are outside it")
	}
	cmd := doctorCommand(t, "--image="+image)
	hidden := exec.Command("unshare", append([]string{"--pid", "--fork", "--mount-proc"}, cmd.Args...)...)
	hidden.Env = cmd.Env
	expectDoctor(t, hidden, 1, `ran device`, `FAIL processes .*spatial slices are refused`, `skip temporal`, `skip spatial`)
}

func TestDoctorRemovesItsContainerAndImageAfterCtrlC(t *testing.T) {
	cmd := doctorCommand(t, "--simulate-gpus=8x16Gi") // With more cards, the moment comes again where the test has missed it.
	var output strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &output, &syscall.SysProcAttr{Setpgid: true}
	harness.Must(t, cmd.Start())
	harness.Eventually(t, func() error {
		if len(containers(t, "doctor-")) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	harness.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	if err := cmd.Wait(); !strings.Contains(output.String(), "interrupted") {
		t.Errorf("%v: %s", err, &output)
	}
}
