//go:build toolkit

// Package toolkit_test gives our device names to the real programs of NVIDIA's container toolkit, and to the CDI library
// that containerd, CRI-O, Docker and Podman use. The driver is a stand-in, and no container is started: the tests read
// the OCI spec that runc would be given. They need root, to make device nodes.
package toolkit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
)

// The first card of testdata/nvml.c, and the second.
const (
	card, cardMinor   = "GPU-aaaaaaaa-0000-4000-8000-000000000000", 1
	other, otherMinor = "GPU-bbbbbbbb-0000-4000-8000-000000000000", 0
	driverVersion     = "580.1.2"
)

// programs is the folder of the toolkit's programs.
var programs string

func TestMain(m *testing.M) {
	if err := runWithPrograms(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithPrograms(m *testing.M) (err error) {
	if os.Geteuid() != 0 {
		return fmt.Errorf("these tests make device nodes, so run them as root, and not as UID %d", os.Geteuid())
	}
	if programs, err = os.MkdirTemp("", "toolkit"); err != nil {
		return err
	}
	defer os.RemoveAll(programs)
	build := exec.Command("go", "build", "-C", "../../tools/toolkit", "-buildvcs=false", "-ldflags=-s -w -extldflags=-Wl,-z,lazy", "-o", programs, "tool")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building NVIDIA's container toolkit: %w: %s", err, output)
	}
	m.Run()
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine has a driver below a root of its own, as the GPU Operator installs one, and a toolkit's configuration.
type machine struct {
	*testing.T
	root, config string
	specs        devicename.SpecDir
}

// setup is what differs between installations of the toolkit.
type setup struct {
	mode, defaultKind string
	hardened          bool
}

func newMachine(t *testing.T, s setup) *machine {
	m := &machine{T: t, root: t.TempDir(), config: filepath.Join(t.TempDir(), "config.toml"), specs: devicename.SpecDir(t.TempDir())}
	for _, dir := range []string{"usr/lib64", "usr/bin", "dev/nvidia-caps"} {
		must(t, os.MkdirAll(filepath.Join(m.root, dir), 0o755))
	}
	for _, library := range []string{"libnvidia-ml.so.", "libcuda.so."} {
		path := filepath.Join(m.root, "usr/lib64", library)
		if output, err := exec.Command("cc", "-shared", "-fPIC", "-o", path+driverVersion, "testdata/nvml.c").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		must(t, os.Symlink(library+driverVersion, path+"1"))
	}
	for _, program := range []string{"nvidia-cuda-mps-control", "nvidia-cuda-mps-server"} {
		must(t, os.WriteFile(filepath.Join(m.root, "usr/bin", program), nil, 0o755))
	}
	for _, name := range []string{"nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-caps/nvidia-cap1"} {
		// Each of them is the null device.
		must(t, unix.Mknod(filepath.Join(m.root, "dev", name), unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	}
	// In place of runc the runtime ends in true, and in place of nvidia-container-cli the hook ends in echo.
	must(t, os.WriteFile(m.config, fmt.Appendf(nil, `
accept-nvidia-visible-devices-as-volume-mounts = %t
accept-nvidia-visible-devices-envvar-when-unprivileged = %t
[nvidia-container-cli]
root = %q
path = "/bin/echo"
[nvidia-container-runtime]
mode = %q
runtimes = ["/bin/true"]
[nvidia-container-runtime.modes.cdi]
default-kind = %q
spec-dirs = [%q]
[nvidia-container-runtime-hook]
path = %q
`, s.hardened, !s.hardened, m.root, s.mode, s.defaultKind, m.specs, filepath.Join(programs, hook)), 0o600))
	return m
}

const hook = "nvidia-container-runtime-hook"

// run runs one of the toolkit's programs.
func (m *machine) run(stdin, program string, args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(programs, program), args...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "NVIDIA_CTK_CONFIG_FILE_PATH=" + m.config}
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", program, err, &stderr)
	}
	return string(output), err
}

// generateSpec writes a CDI spec for all GPUs, under the file name that the Operator's installer would choose.
func (m *machine) generateSpec(mode, vendor string) {
	path := filepath.Join(string(m.specs), cdi.GenerateSpecName(vendor, "gpu")+".yaml")
	_, err := m.run("", "nvidia-ctk", "cdi", "generate", "--mode="+mode, "--vendor="+vendor, "--driver-root="+m.root, "--output="+path)
	must(m.T, err)
}

// inject does what a container engine does with a CDI device.
func (m *machine) inject(container *oci.Spec, device string) {
	cache, err := cdi.NewCache(cdi.WithSpecDirs(string(m.specs)), cdi.WithAutoRefresh(false))
	must(m.T, err)
	must(m.T, cache.Refresh())
	_, err = cache.InjectDevices(container, device)
	must(m.T, err)
}

func (m *machine) bundle(container *oci.Spec) string {
	dir := m.TempDir()
	container.Root = &oci.Root{Path: dir}
	encoded, err := json.Marshal(container)
	must(m.T, err)
	must(m.T, os.WriteFile(filepath.Join(dir, "config.json"), encoded, 0o600))
	return dir
}

// create passes a container through NVIDIA's runtime, and gives it as runc would get it.
func (m *machine) create(container *oci.Spec) (*oci.Spec, error) {
	bundle := m.bundle(container)
	log := filepath.Join(bundle, "log")
	if _, err := m.run("", "nvidia-container-runtime", "--log", log, "create", "--bundle", bundle, "replica"); err != nil {
		said, _ := os.ReadFile(log) // With no log, the error says all that is known.
		return nil, fmt.Errorf("%w%s", err, said)
	}
	encoded, err := os.ReadFile(filepath.Join(bundle, "config.json"))
	must(m.T, err)
	var created oci.Spec
	must(m.T, json.Unmarshal(encoded, &created))
	return &created, nil
}

// hookDevices runs the legacy hook, and gives the devices that it asks nvidia-container-cli for.
func (m *machine) hookDevices(container *oci.Spec) string {
	args, err := m.run(fmt.Sprintf(`{"pid": 1, "bundle": %q}`, m.bundle(container)), hook, "prestart")
	must(m.T, err)
	for arg := range strings.FieldsSeq(args) {
		if devices, found := strings.CutPrefix(arg, "--device="); found {
			return devices
		}
	}
	return ""
}
