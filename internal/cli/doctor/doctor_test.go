package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
)

// TestMain lets the test binary be a tenant.
func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, tenant.Command) {
		os.Exit(m.Run())
	}
	if err := tenant.Serve(context.Background(), slices.Contains(os.Args, "--"+tenant.SimulatedFlag), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// machine has the files, each as "path=text", the programs, and, as "$NAME", the variables.
func machine(things ...string) Machine {
	files := fstest.MapFS{}
	for _, thing := range things {
		if path, text, isFile := strings.Cut(thing, "="); isFile {
			files[path] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return Machine{
		Files: files,
		LookPath: func(program string) (string, error) {
			if !slices.Contains(things, program) {
				return "", exec.ErrNotFound
			}
			return program, nil
		},
		Getenv: func(name string) string {
			if slices.Contains(things, "$"+name) {
				return "set"
			}
			return ""
		},
	}
}

// onSimulated gives a doctor of one simulated card, whose tenants have these variables too.
func onSimulated(t *testing.T, env ...string) *Doctor {
	t.Helper()
	driver, err := simulated.Open("1x16Gi", fmt.Sprint(t.Name(), os.Getpid()))
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		t.Fatal(err)
	}
	return &Doctor{
		Driver: driver, Machine: machine("nvidia-ctk"), Window: 100 * time.Millisecond,
		Self: slices.Concat([]string{"env", "GORACE=atexit_sleep_ms=0"}, env, []string{self}),
	}
}

// onStandIn takes that card for a real one, and gives its tenants the stand-in for libcuda.
func onStandIn(t *testing.T, env ...string) *Doctor {
	t.Helper()
	dir := t.TempDir()
	if output, err := exec.Command("cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "libcuda.so.1"), "tenant/testdata/cuda.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	d := onSimulated(t, append(env, "LD_LIBRARY_PATH="+dir, "FAAS_SLICE_SIMULATED_MEMORY=600Mi")...)
	d.Driver.Simulated = false
	return d
}

func cardsOf(t *testing.T, d *Doctor) gpu.Inventory {
	t.Helper()
	cards, err := d.Driver.Inventory("")
	if err != nil {
		t.Fatal(err)
	}
	return cards
}

// expect runs the doctor, and looks for the patterns in its output, where spaces are squeezed.
// It also holds what is true of every run: a failure has a cure, and only a failure gives an error.
func expect(t *testing.T, d *Doctor, patterns ...string) {
	t.Helper()
	var out strings.Builder
	err := d.Run(t.Context(), cardsOf(t, d), &out)
	output := regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("no %q in:\n%s", pattern, output)
		}
	}
	failures := strings.Count(output, " FAIL ")
	if cured := regexp.MustCompile(` FAIL .*\n.* cure: \w`).FindAllString(output, -1); len(cured) != failures || (err != nil) != (failures > 0) {
		t.Errorf("it gave %v after:\n%s", err, output)
	}
}

// Verdicts on throughput depend on the machine's load, so only judge_test.go asserts them.
func TestASoundCardIsMeasured(t *testing.T) {
	expect(t, onStandIn(t),
		`SM share asked for 25%: saw 32 of 132 SMs, and had \d+\.\d%`, `ok memory cap asked for 1Gi: refused after 496Mi`,
		`time share asked for 25%: had \d+\.\d%`, `ok wake time \S+s for 600Mi of GPU memory, with the same data`)
}

func TestLimitsThatDoNotHoldAndDataThatChangesFail(t *testing.T) {
	for fault, patterns := range map[string][]string{
		"limits":   {`FAIL SM share .* saw 132 of 132`, `FAIL memory cap .* could allocate 1168Mi`},
		"memory":   {`FAIL wake time .* not the same`},
		"compiler": {`FAIL SM share .*JIT_COMPILER_NOT_FOUND`, `FAIL time share .*JIT_COMPILER_NOT_FOUND.*\n.*ptxjitcompiler`},
	} {
		t.Run(fault, func(t *testing.T) { expect(t, onStandIn(t, "BREAK="+fault), patterns...) })
	}
}

func TestAClientThatTheMemoryWatchWouldRestartAtItsCapFails(t *testing.T) {
	expect(t, onSimulated(t, "FAAS_SLICE_SIMULATED_MEMORY=1500Mi"), `ran SM share`, `FAIL memory cap .*would be restarted.*1500Mi`)
}

// fallingCard raises Xid 79 at the second time that its events are asked for.
type fallingCard struct {
	oneCard
	nvml.EventSet
	asked int
}

func (c *fallingCard) EventSetCreate() (nvml.EventSet, nvml.Return) { return c, nvml.SUCCESS }

func (c *fallingCard) Wait(uint32) (nvml.EventData, nvml.Return) {
	c.asked++
	if c.asked != 2 {
		return nvml.EventData{}, nvml.ERROR_TIMEOUT
	}
	return nvml.EventData{EventType: nvml.EventTypeXidCriticalError, EventData: 79}, nvml.SUCCESS
}

type anyEvents struct{ nvml.Device }

func (anyEvents) RegisterEvents(uint64, nvml.EventSet) nvml.Return { return nvml.SUCCESS }

func TestACardThatRaisesAnXidErrorUnderItsTenantsFails(t *testing.T) {
	d := onSimulated(t)
	device, _ := d.Driver.Library.DeviceGetHandleByIndex(0)
	d.Driver.Library = &fallingCard{oneCard: oneCard{d.Driver.Library, anyEvents{device}}}
	expect(t, d, `FAIL health .*Xid 79`)
}

func TestEachCallThatFailsIsTold(t *testing.T) {
	for variable, pattern := range map[string]string{
		"FAAS_SLICE_SIMULATED_FAIL=lock":       `FAIL time share the gate cannot hold`,
		"FAAS_SLICE_SIMULATED_FAIL=checkpoint": `FAIL wake time the driver would not park`,
		"FAAS_SLICE_SIMULATED_FAIL=restore":    `FAIL wake time it could not be woken`,
		"FAAS_SLICE_SIMULATED_MPS_FAULT=1":     `FAIL SM share .* state FAULT`,
		"CUDA_MPS_PIPE_DIRECTORY=/nowhere":     `FAIL SM share the tenant is not among MPS's clients`,
	} {
		t.Run(variable, func(t *testing.T) { expect(t, onSimulated(t, variable), pattern) })
	}
}

func TestWhatIsMissingFailsAndIsNotMeasured(t *testing.T) {
	d := onSimulated(t)
	d.Driver.Control, d.Driver.Checkpoints, d.Driver.NoCheckpoints = nil, nil, errors.New("the driver is old")
	d.Driver.NoControl = errors.New("the server is not on PATH")
	expect(t, d, `FAIL MPS .*the server is not on PATH`, `FAIL checkpoints .*the driver is old`, `skip SM share`, `skip memory cap`, `skip time share`, `skip wake time`)
}

func TestCUDAThatDoesNotStartIsNotBlamedOnTheDriversAge(t *testing.T) {
	for code, remedy := range map[int32]string{802: "nvidia-fabricmanager", 999: "nvidia-uvm"} {
		d := onSimulated(t)
		d.Driver.Checkpoints, d.Driver.NoCheckpoints = nil, &gpu.InitError{Code: code}
		expect(t, d, `FAIL CUDA no program can use it.*\n.*cure: .*`+remedy, `skip SM share needs CUDA`, `skip device needs CUDA`)
	}
}

// setCard is a card with settings that the simulation lacks.
type setCard struct {
	nvml.Device
	mig  int
	mode nvml.ComputeMode
}

func (c setCard) GetMigMode() (int, int, nvml.Return) { return c.mig, c.mig, nvml.SUCCESS }

func (c setCard) GetComputeMode() (nvml.ComputeMode, nvml.Return) { return c.mode, nvml.SUCCESS }

type oneCard struct {
	gpu.Library
	card nvml.Device
}

func (l oneCard) DeviceGetHandleByIndex(int) (nvml.Device, nvml.Return) { return l.card, nvml.SUCCESS }

func (l oneCard) DeviceGetHandleByUUID(string) (nvml.Device, nvml.Return) {
	return l.card, nvml.SUCCESS
}

func TestACardsSettingsAreNamedWithTheirCommand(t *testing.T) {
	for pattern, card := range map[string]setCard{
		`FAIL MIG .*\n.* -mig 0`: {mig: nvml.DEVICE_MIG_ENABLE},
		`FAIL compute mode Exclusive.*\n.* -i GPU-\S+ -c DEFAULT\n.* skip`: {mode: nvml.COMPUTEMODE_EXCLUSIVE_PROCESS},
		`FAIL compute mode Prohibited`:                                     {mode: nvml.COMPUTEMODE_PROHIBITED},
	} {
		d := onSimulated(t)
		card.Device, _ = d.Driver.Library.DeviceGetHandleByIndex(0)
		d.Driver.Library = oneCard{d.Driver.Library, card}
		expect(t, d, pattern)
	}
}

// onlyOwn fails the test at a call that would hold or free a neighbour.
type onlyOwn struct {
	gpu.Checkpoints
	t         *testing.T
	neighbour int
}

func (c onlyOwn) Lock(pid int, timeout time.Duration) error {
	if pid == c.neighbour {
		c.t.Error("the neighbour was held")
	}
	return c.Checkpoints.Lock(pid, timeout)
}

func TestABusyCardIsMeasuredOnlyOnRequestAndItsProcessesAreLeftAlone(t *testing.T) {
	d := onSimulated(t)
	neighbour, err := tenant.Start(d.Self, true, map[string]string{"CUDA_VISIBLE_DEVICES": cardsOf(t, d).GPUs[0].UUID})
	if err != nil {
		t.Fatal(err)
	}
	defer neighbour.Kill()
	if _, err := neighbour.Ask(t.Context(), tenant.Request{}); err != nil {
		t.Fatal(err)
	}
	if _, err := d.awaitListedByNVML(t.Context(), cardsOf(t, d).GPUs[0], neighbour.Owns); err != nil {
		t.Fatal(err)
	}
	// An agent's gate has it, and the doctor must not let it go.
	if err := d.Driver.Checkpoints.Lock(neighbour.PID(), 0); err != nil {
		t.Fatal(err)
	}
	d.Driver.Checkpoints = onlyOwn{d.Driver.Checkpoints, t, neighbour.PID()}

	expect(t, d, fmt.Sprintf(`warn neighbours .*\[%d\]\n.*--measure-busy`, neighbour.PID()), `skip SM share the card is in use`, `skip wake time`)
	d.MeasureBusy = true
	expect(t, d, `warn neighbours`, `ran SM share`, `ran time share`, `ran wake time`)
	if state, err := d.Driver.Checkpoints.State(neighbour.PID()); state != gpu.Locked {
		t.Errorf("the neighbour is in state %d, %v", state, err)
	}
}

func TestWhatWouldPassThePodsMemoryLimitIsSkipped(t *testing.T) {
	d := onStandIn(t)
	d.Machine = machine("$KUBERNETES_SERVICE_HOST", "proc/self/cgroup=0::/\n", "sys/fs/cgroup/memory.max=536870912", "sys/fs/cgroup/memory.current=134217728")
	expect(t, d, `ok toolkit`, `skip SM share needs 512Mi of host memory, and 384Mi is left; .*agent.resources`,
		`time share asked for`, `skip wake time needs 728Mi`)
}

func TestNoTenantJoinsAnotherMPSDaemon(t *testing.T) {
	d := onStandIn(t)
	d.Machine = machine("nvidia-ctk", defaultMPSSocket+"=")
	expect(t, d, `warn MPS`, `ok memory cap`, `skip time share`, `skip wake time`)
}
