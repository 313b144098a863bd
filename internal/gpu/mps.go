package gpu

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

const queryTimeout = 10 * time.Second

// MPS is a client of one GPU's control daemon for NVIDIA's Multi-Process Service. The control program's exit codes and
// messages are not documented, so only a reply of the expected form counts as success.
type MPS struct {
	Daemon
	Control Control
}

func (m MPS) query(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	reply, err := m.Control.Ask(ctx, m.Daemon, command)
	if err != nil {
		return "", fmt.Errorf("MPS on %s: %s: %w", m.UUID, command, err)
	}
	return reply, nil
}

func (m MPS) unexpectedReply(command, reply string) error {
	return fmt.Errorf("MPS on %s answered %s with %q", m.UUID, command, reply)
}

// Ping returns nil if the daemon answers. The daemon answers even after its server has failed, so use Check to learn
// whether MPS accepts clients.
func (m MPS) Ping(ctx context.Context) error {
	const command = "get_default_active_thread_percentage"
	reply, err := m.query(ctx, command)
	if err != nil {
		return err
	}
	if _, err := strconv.ParseFloat(reply, 64); err != nil {
		return m.unexpectedReply(command, reply)
	}
	return nil
}

// queryPIDs sends a command whose reply is a list of PIDs.
func (m MPS) queryPIDs(ctx context.Context, command string) ([]int, error) {
	reply, err := m.query(ctx, command)
	if err != nil {
		return nil, err
	}
	var pids []int
	for field := range strings.FieldsSeq(reply) {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return nil, m.unexpectedReply(command, reply)
		}
		pids = append(pids, pid)
	}
	return pids, nil
}

// Clients maps the host PID of each process that has joined MPS to the PID of its MPS server.
func (m MPS) Clients(ctx context.Context) (map[int]int, error) {
	servers, err := m.queryPIDs(ctx, "get_server_list")
	if err != nil {
		return nil, err
	}
	clients := map[int]int{}
	for _, server := range servers {
		pids, err := m.queryPIDs(ctx, fmt.Sprintf("get_client_list %d", server))
		if err != nil {
			return nil, err
		}
		for _, pid := range pids {
			clients[pid] = server
		}
	}
	return clients, nil
}

// ServerState is an MPS server's state, as the command get_server_status reports it.
type ServerState string

// The states of a server.
const (
	// ServerUnknown is used when the control program lacks get_server_status, as it does in driver 535.
	ServerUnknown ServerState = ""
	// ServerInitializing means that the server is starting, and refuses new clients.
	ServerInitializing ServerState = "INITIALIZING"
	// ServerActive means that the server accepts clients.
	ServerActive ServerState = "ACTIVE"
	// ServerFault follows a fatal GPU fault. The server refuses new clients until all its old clients have exited.
	ServerFault ServerState = "FAULT"
)

// Servers returns the state of each of the daemon's servers, by PID. The daemon has no server until the first client
// connects.
func (m MPS) Servers(ctx context.Context) (map[int]ServerState, error) {
	pids, err := m.queryPIDs(ctx, "get_server_list")
	if err != nil {
		return nil, err
	}
	servers := make(map[int]ServerState, len(pids))
	for _, pid := range pids {
		reply, err := m.query(ctx, fmt.Sprintf("get_server_status %d", pid))
		if err != nil {
			return nil, err
		}
		switch state := ServerState(reply); {
		case state == ServerInitializing, state == ServerActive, state == ServerFault:
			servers[pid] = state
		case reply != fmt.Sprintf("Server %d not found", pid):
			servers[pid] = ServerUnknown
		}
	}
	return servers, nil
}

// Detach ends the GPU work of a replica's processes, after which they can safely be killed. Killing a client that has
// work in flight can take down the MPS server, and with it every other replica on the GPU.
func (m MPS) Detach(ctx context.Context, inReplica func(pid int) bool) error {
	clients, err := m.Clients(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(clients, func(pid, _ int) bool { return !inReplica(pid) })
	if len(clients) == 0 {
		return nil
	}
	// If the servers' states cannot be read, every client is terminated, which is the safe choice.
	states, _ := m.Servers(ctx)
	defer m.markTerminating()()
	for pid, server := range clients {
		if states[server] == ServerFault {
			continue // The fault has already ended this client's GPU work.
		}
		command := fmt.Sprintf("terminate_client %d %d", server, pid)
		// The reply is a CUDA error code.
		if reply, queryErr := m.query(ctx, command); queryErr != nil {
			err = queryErr
		} else if reply != "0" {
			err = m.unexpectedReply(command, reply)
		}
	}
	return err
}
