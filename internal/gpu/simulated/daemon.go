package simulated

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// envMPSFault names the environment variable that, set to 1, makes an MPS client cause a fatal fault as soon as it has
// joined.
const envMPSFault = "FAAS_SLICE_SIMULATED_MPS_FAULT"

// daemon is the state of a simulated MPS control daemon and of its only server. The server's PID is that of this process.
type daemon struct {
	gpu.Daemon
	// scans is the Control's, and may be nil.
	scans *scanCache
	// cannotJoin marks the processes that never become clients: those that were on the GPU before the daemon started,
	// and those that have been terminated.
	cannotJoin map[int]bool
	// clients are those of the last scan. A command that needs no more than that is spared a scan of its own.
	clients []int
	// serverStarted is true once a client has connected, which is when the real daemon starts its server.
	serverStarted bool
	// faultedClients are the clients that a fatal fault has affected. The server is in FAULT until they have all exited.
	faultedClients []int
}

// answer returns the reply to a command, worded as NVIDIA's program words it. See test/mps/testdata/replies.json.
func (d *daemon) answer(words []string) string {
	command, server, client := word(words, 0), number(word(words, 1)), number(word(words, 2))
	switch command {
	case "", "quit":
		return ""
	case "get_default_active_thread_percentage":
		return "100.0"
	case "start_server":
		d.serverStarted = true
		return ""
	case "get_server_list":
		if !d.serverStarted {
			d.refreshClients() // The first client starts the server.
		}
		if d.serverStarted {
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
	clients := d.clients
	switch {
	case command == "get_server_status" && !d.statusMayHaveChanged():
	case command == "terminate_client" && slices.Contains(clients, client) && !d.cannotJoin[client] && isOnAGPU(client):
	default:
		clients = d.refreshClients()
		d.clients = clients
	}
	known := d.serverStarted && server == os.Getpid()
	switch {
	case !known && command == "terminate_client":
		return fmt.Sprintf("Server %d not found\nServer %[1]d not found!\n1", server)
	case !known:
		return fmt.Sprintf("Server %d not found", server)
	case command == "get_server_status" && len(d.faultedClients) > 0:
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
			d.cannotJoin[pid] = true
		}
		d.serverStarted = false
		d.faultedClients = nil
		return ""
	case slices.Contains(clients, client):
		d.cannotJoin[client] = true
		return "0"
	}
	return "1"
}

// statusMayHaveChanged tells whether a process could have started or ended a fault. The status is polled for every GPU, so
// this goes by the scan from the enforcer's last check, and spares each daemon a scan of all the machine's processes.
func (d *daemon) statusMayHaveChanged() bool {
	if d.scans == nil || !d.serverStarted || len(d.faultedClients) > 0 {
		return true
	}
	processes := d.scans.processesOn(1500*time.Millisecond, d.UUID)
	return slices.ContainsFunc(processes, func(p process) bool { return p.causesMPSFault })
}

func isOnAGPU(pid int) bool {
	_, uuids := readProcess(pid)
	return len(uuids) > 0
}

// word returns the word at an index, or "" if the command has too few words.
func word(words []string, index int) string {
	if index < len(words) {
		return words[index]
	}
	return ""
}

// number parses a command's argument. Like the real program, it takes anything that is not a number for 0.
func number(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

// refreshClients updates the server's state from the running processes, and returns its clients. A process is a client
// if its pipe directory, resolved in its own mount namespace, is this daemon's. A process that starts during a fault
// joins only once the fault is over.
func (d *daemon) refreshClients() []int {
	daemonPipes, err := os.Stat(d.Pipes())
	if err != nil {
		return nil
	}
	var (
		joined []int
		faults bool
		alive  = map[int]bool{}
	)
	for _, p := range scanProcesses()[d.UUID] {
		alive[p.pid] = true
		clientPipes, err := os.Stat(filepath.Join("/proc", strconv.Itoa(p.pid), "root", p.pipes))
		if !d.cannotJoin[p.pid] && err == nil && os.SameFile(daemonPipes, clientPipes) {
			joined = append(joined, p.pid)
			faults = faults || p.causesMPSFault
		}
	}
	maps.DeleteFunc(d.cannotJoin, func(pid int, _ bool) bool { return !alive[pid] })
	d.faultedClients = slices.DeleteFunc(d.faultedClients, func(pid int) bool { return !alive[pid] })
	d.serverStarted = d.serverStarted || len(joined) > 0
	if len(d.faultedClients) > 0 {
		return slices.Clone(d.faultedClients)
	}
	if faults {
		d.faultedClients = slices.Clone(joined)
	}
	return joined
}
