package simulated

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// envMPSFault, set to 1, makes a client of MPS cause a fatal fault as soon as it has joined.
const envMPSFault = "FAAS_SLICE_SIMULATED_MPS_FAULT"

// daemon is the state of a simulated control daemon and of its one server, which has this process's PID.
type daemon struct {
	gpu.Daemon
	// barred processes were on the GPU before the daemon, or have been terminated. Neither joins later.
	barred map[int]bool
	// serving says that a client has come, which is when the real daemon starts its server.
	serving bool
	// affected are the clients that a fatal fault has reached. The server is in FAULT until all of them have exited.
	affected []int
}

// answer words its replies as NVIDIA's program does: see test/mps/testdata/replies.json.
func (d *daemon) answer(words []string) string {
	command, server, client := word(words, 0), number(word(words, 1)), number(word(words, 2))
	switch command {
	case "", "quit":
		return ""
	case "get_default_active_thread_percentage":
		return "100.0"
	case "start_server":
		d.serving = true
		return ""
	case "get_server_list":
		d.clients() // The first client starts the server.
		if d.serving {
			return strconv.Itoa(os.Getpid())
		}
		return ""
	case "get_server_status", "get_client_list", "shutdown_server", "terminate_client":
		if command == "get_server_status" && len(words) == 1 {
			return "A server PID is required"
		}
		return d.answerForServer(command, server, client)
	}
	return fmt.Sprintf("Unknown command %q", command)
}

func (d *daemon) answerForServer(command string, server, client int) string {
	clients := d.clients()
	known := d.serving && server == os.Getpid()
	switch {
	case !known && command == "terminate_client":
		return fmt.Sprintf("Server %d not found\nServer %[1]d not found!\n1", server)
	case !known:
		return fmt.Sprintf("Server %d not found", server)
	case command == "get_server_status" && len(d.affected) > 0:
		return string(gpu.ServerFault)
	case command == "get_server_status":
		return string(gpu.ServerActive)
	case command == "get_client_list":
		var lines []string
		for _, pid := range clients {
			lines = append(lines, strconv.Itoa(pid))
		}
		return strings.Join(lines, "\n")
	case command == "shutdown_server":
		for _, pid := range clients {
			d.barred[pid] = true
		}
		d.serving, d.affected = false, nil
		return ""
	case slices.Contains(clients, client):
		d.barred[client] = true
		return "0"
	}
	return "1"
}

// word gives "" for a word that is missing.
func word(words []string, index int) string {
	if index < len(words) {
		return words[index]
	}
	return ""
}

// number gives 0 for a word that is no number, as the real program does.
func number(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

// clients brings the server up to date, and lists the GPU's processes whose pipe directory, seen from inside their own
// mounts, is this daemon's. A process that comes during a fault joins only once the fault is over.
func (d *daemon) clients() []int {
	ours, err := os.Stat(d.Pipes())
	if err != nil {
		return nil
	}
	var (
		joined []int
		faults bool
		alive  = map[int]bool{}
	)
	for _, p := range scan()[d.UUID] {
		alive[p.pid] = true
		theirs, err := os.Stat(filepath.Join("/proc", strconv.Itoa(p.pid), "root", p.pipes))
		if !d.barred[p.pid] && err == nil && os.SameFile(ours, theirs) {
			joined = append(joined, p.pid)
			faults = faults || p.faultsMPS
		}
	}
	maps.DeleteFunc(d.barred, func(pid int, _ bool) bool { return !alive[pid] })
	d.affected = slices.DeleteFunc(d.affected, func(pid int) bool { return !alive[pid] })
	d.serving = d.serving || len(joined) > 0
	if len(d.affected) > 0 {
		return slices.Clone(d.affected)
	}
	if faults {
		d.affected = slices.Clone(joined)
	}
	return joined
}
