package simulated

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// process is a process whose environment names a GPU.
type process struct {
	pid int
	// pipes is its MPS pipe directory, as it sees it.
	pipes string
	xid   uint64
	// memory is what it seems to use of the GPU, and fails names a checkpoint call that fails for it.
	memory slice.Bytes
	fails  string
	// faultsMPS says that it causes a fatal fault under MPS.
	faultsMPS bool
}

// envMemory is the GPU memory that a process seems to use.
const envMemory = "FAAS_SLICE_SIMULATED_MEMORY"

// scan finds the processes of each GPU, by UUID.
func scan() map[string][]process {
	found := map[string][]process{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if p, uuid := describe(proc); uuid != "" {
			found[uuid] = append(found[uuid], p)
		}
	}
	return found
}

func read(pid int) (p process, uuid string) {
	if proc, err := procfs.NewProc(pid); err == nil {
		return describe(proc)
	}
	return p, ""
}

func describe(proc procfs.Proc) (p process, uuid string) {
	environ, _ := proc.Environ() // One that is gone, or not ours to read, is no client.
	p.pid = proc.PID
	for _, variable := range environ {
		switch name, value, _ := strings.Cut(variable, "="); name {
		case function.EnvCUDADevices:
			uuid = value
		case function.EnvMPSPipes:
			p.pipes = value
		case envXid:
			p.xid, _ = strconv.ParseUint(value, 10, 64)
		case envMemory:
			p.memory, _ = slice.ParseMemory(value)
		case envMPSFault:
			p.faultsMPS = value == "1"
		case envFail:
			p.fails = value
		}
	}
	if p.fails == "context" {
		return p, offCard(uuid)
	}
	return p, uuid
}

// offCard stands in for the UUID of a process that never gets onto its GPU.
func offCard(uuid string) string { return "off " + uuid }

func (p *processes) keptOff(uuid string) (pids []int) {
	for _, process := range p.within(time.Second, offCard(uuid)) {
		pids = append(pids, process.pid)
	}
	return pids
}

// processes lets all the GPUs of a machine share one scan in each round of checks.
type processes struct {
	mu      sync.Mutex // guards both below
	scanned time.Time
	byGPU   map[string][]process
}

// within gives a GPU's processes as of a scan that is no older than that.
func (p *processes) within(freshFor time.Duration, uuid string) []process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.scanned) > freshFor {
		p.byGPU, p.scanned = scan(), time.Now()
	}
	return p.byGPU[uuid]
}
