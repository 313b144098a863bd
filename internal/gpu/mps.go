package gpu

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

const askTimeout = 10 * time.Second

// MPS talks to one GPU's control daemon. The program's exit codes and messages are not documented,
// so only a reply of the expected shape counts as success.
type MPS struct {
	Daemon
	Control Control
}

func (m MPS) ask(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := m.Control.Ask(ctx, m.Daemon, command)
	if err != nil {
		return "", fmt.Errorf("MPS on %s: %s: %w", m.UUID, command, err)
	}
	return reply, nil
}

func (m MPS) unexpected(command, reply string) error {
	return fmt.Errorf("MPS on %s answered %s with %q", m.UUID, command, reply)
}

// Ping tells whether the daemon answers, which it does even after its server has failed. See Check.
func (m MPS) Ping(ctx context.Context) error {
	const command = "get_default_active_thread_percentage"
	reply, err := m.ask(ctx, command)
	if err != nil {
		return err
	}
	if _, err := strconv.ParseFloat(reply, 64); err != nil {
		return m.unexpected(command, reply)
	}
	return nil
}

func (m MPS) pids(ctx context.Context, command string) ([]int, error) {
	reply, err := m.ask(ctx, command)
	if err != nil {
		return nil, err
	}
	var pids []int
	for field := range strings.FieldsSeq(reply) {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return nil, m.unexpected(command, reply)
		}
		pids = append(pids, pid)
	}
	return pids, nil
}

// Clients maps the host PID of each process that has joined MPS to its server's.
func (m MPS) Clients(ctx context.Context) (map[int]int, error) {
	servers, err := m.pids(ctx, "get_server_list")
	if err != nil {
		return nil, err
	}
	clients := map[int]int{}
	for _, server := range servers {
		pids, err := m.pids(ctx, fmt.Sprintf("get_client_list %d", server))
		if err != nil {
			return nil, err
		}
		for _, pid := range pids {
			clients[pid] = server
		}
	}
	return clients, nil
}

// ServerState is what get_server_status says of a server.
type ServerState string

// The states of a server.
const (
	// ServerUnknown is the state where the control program lacks get_server_status, as that of driver 535 does.
	ServerUnknown ServerState = ""
	// ServerInitializing and ServerFault refuse new clients. A server leaves ServerFault only once all its clients have exited.
	ServerInitializing ServerState = "INITIALIZING"
	ServerActive       ServerState = "ACTIVE"
	ServerFault        ServerState = "FAULT"
)

// Servers gives the state of each of the daemon's servers, by PID. There is none before the first client.
func (m MPS) Servers(ctx context.Context) (map[int]ServerState, error) {
	pids, err := m.pids(ctx, "get_server_list")
	if err != nil {
		return nil, err
	}
	servers := make(map[int]ServerState, len(pids))
	for _, pid := range pids {
		reply, err := m.ask(ctx, fmt.Sprintf("get_server_status %d", pid))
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

// Detach ends the GPU work of a replica's processes, after which they may be killed.
// A client that is killed with work in flight can take the server down, and with it every neighbour.
func (m MPS) Detach(ctx context.Context, belongs func(pid int) bool) error {
	clients, err := m.Clients(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(clients, func(pid, _ int) bool { return !belongs(pid) })
	if len(clients) == 0 {
		return nil
	}
	// Where the states cannot be read, every client is terminated, which is the safe side.
	states, _ := m.Servers(ctx)
	defer m.markTerminating()()
	for pid, server := range clients {
		if states[server] == ServerFault {
			continue // The fault has ended its work already.
		}
		command := fmt.Sprintf("terminate_client %d %d", server, pid)
		// The reply is a CUDA error code.
		if reply, askErr := m.ask(ctx, command); askErr != nil {
			err = askErr
		} else if reply != "0" {
			err = m.unexpected(command, reply)
		}
	}
	return err
}
