package simulated

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/batch"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// process is a process whose environment names a GPU, with the behaviour that its environment asks to have simulated.
type process struct {
	pid int
	// pipes is the MPS pipe directory as the process sees it. It is empty for a process that does not use MPS.
	pipes string
	// xid is the Xid error that the process raises, or 0.
	xid uint64
	// memory is what the process appears to use on each of its GPUs, until it declares another amount. See currentMemory.
	memory slice.Bytes
	// failingCall names the call that fails for the process. See envFail.
	failingCall string
	// causesMPSFault is true if the process causes a fatal fault once it has joined MPS.
	causesMPSFault bool
}

// procFS opens /proc once. procfs.NewProc would check the mount again for each process, with two more system calls.
var procFS = sync.OnceValues(procfs.NewDefaultFS)

func findProc(pid int) (procfs.Proc, error) {
	fs, err := procFS()
	if err != nil {
		return procfs.Proc{}, err
	}
	return fs.Proc(pid)
}

// scanProcesses reads the environment of every process on the machine, and returns each GPU's processes by GPU UUID.
// Callers that come together share a scan, so none may change the result.
func scanProcesses() map[string][]process {
	found, _ := sharedScans.Next() // A scan never fails.
	return found
}

var sharedScans = batch.Shared[map[string][]process]{Do: func() (map[string][]process, error) { return scanOnce(), nil }}

func scanOnce() map[string][]process {
	found := map[string][]process{}
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	for _, proc := range all {
		p, uuids := parseProcess(proc)
		for _, uuid := range uuids {
			found[uuid] = append(found[uuid], p)
		}
	}
	return found
}

// readProcess returns one process and the UUIDs of its GPUs. There are none if the process is gone or names no GPU.
func readProcess(pid int) (p process, uuids []string) {
	if proc, err := findProc(pid); err == nil {
		return parseProcess(proc)
	}
	return p, nil
}

func parseProcess(proc procfs.Proc) (p process, uuids []string) {
	environ, _ := proc.Environ() // A process that has exited, or whose environment is unreadable, is on no GPU.
	p.pid = proc.PID
	// A malformed number or size counts as zero, which simulates nothing.
	for _, variable := range environ {
		switch name, value, _ := strings.Cut(variable, "="); name {
		case function.EnvCUDADevices:
			uuids = strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
		case function.EnvMPSPipes:
			p.pipes = value
		case envXid:
			p.xid, _ = strconv.ParseUint(value, 10, 64)
		case envMemory:
			p.memory, _ = slice.ParseMemory(value)
		case envMPSFault:
			p.causesMPSFault = value == "1"
		case envFail:
			p.failingCall = value
		}
	}
	if p.failingCall == "context" {
		for i, uuid := range uuids {
			uuids[i] = noContextKey(uuid)
		}
	}
	return p, uuids
}

// noContextKey returns the key that a scan uses, in place of the GPU's UUID, for the processes that simulate a failure
// to create a CUDA context on that GPU.
func noContextKey(uuid string) string { return "off " + uuid }

func (c *scanCache) processesWithoutContext(uuid string) (pids []int) {
	for _, process := range c.processesOn(time.Second, noContextKey(uuid)) {
		pids = append(pids, process.pid)
	}
	return pids
}

// scanCache keeps the last scan of the machine's processes, so that all the GPUs share one scan in each round of checks.
type scanCache struct {
	mu      sync.Mutex // guards both below
	scanned time.Time
	byGPU   map[string][]process
}

// processesOn returns a GPU's processes. It scans again if the last scan is older than maxAge.
func (c *scanCache) processesOn(maxAge time.Duration, uuid string) []process {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.scanned) > maxAge {
		c.byGPU = scanProcesses()
		c.scanned = time.Now()
	}
	return c.byGPU[uuid]
}
