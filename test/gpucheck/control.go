package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	controlProgram = "nvidia-cuda-mps-control"
	pingCommand    = "get_default_active_thread_percentage"
)

// reply is what the control program did with one command. Err says that it gave no exit code.
type reply struct {
	// raw is all that it printed.
	raw  string
	code int
	err  error
}

func (r reply) text() string { return strings.TrimSpace(r.raw) }

func (r reply) String() string {
	if r.err != nil {
		return fmt.Sprintf("%q, %v", r.text(), r.err)
	}
	return fmt.Sprintf("%q, exit %d", r.text(), r.code)
}

// ask sends one command to the daemon of a pipe directory. It shares no code with the provider, which it checks.
func (b *bench) ask(ctx context.Context, pipes, command string) reply {
	if pipes == "" {
		// The program would take its default, which is no daemon of ours.
		return reply{err: errors.New("the replica was given no pipe directory")}
	}
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no end within %s", patience))
	defer cancel()
	ask := b.askProgram
	if b.simulated() {
		ask = askSimulated
	}
	r := ask(ctx, pipes, command)
	b.replies.addControl(b.checkName, command, r)
	return r
}

func (b *bench) askProgram(ctx context.Context, pipes, command string) reply {
	cmd := b.control(ctx, pipes)
	cmd.Stdin = strings.NewReader(command + "\n")
	output, err := cmd.CombinedOutput()
	r := reply{raw: string(output), err: err}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		r.code, r.err = exit.ExitCode(), nil
	} else if ctx.Err() != nil {
		r.err = context.Cause(ctx)
	}
	return r
}

func (b *bench) control(ctx context.Context, pipes string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, controlProgram, args...)
	cmd.Env = environment(envDevices+"="+b.card.uuid, envPipes+"="+pipes, "CUDA_MPS_LOG_DIRECTORY="+b.dir)
	cmd.WaitDelay = time.Second
	return cmd
}

// askSimulated talks to a simulated daemon, which has a socket and no program.
func askSimulated(ctx context.Context, pipes, command string) reply {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", filepath.Join(pipes, "control"))
	if err != nil {
		return reply{err: errors.New("no daemon")}
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintln(conn, command); err != nil {
		return reply{err: err}
	}
	text, err := io.ReadAll(conn)
	return reply{raw: string(text), err: err}
}

func (b *bench) askPIDs(ctx context.Context, pipes, command string) ([]int, error) {
	r := b.ask(ctx, pipes, command)
	ok := r.err == nil && r.code == 0
	var pids []int
	for field := range strings.FieldsSeq(r.text()) {
		pid, err := strconv.Atoi(field)
		pids, ok = append(pids, pid), ok && err == nil
	}
	if !ok {
		return nil, fmt.Errorf("MPS answered %s with %s", command, r)
	}
	return pids, nil
}

// serverOf gives the PID of the MPS server that lists a process as its client, or 0.
func (b *bench) serverOf(ctx context.Context, pipes string, pid int) (int, error) {
	servers, err := b.askPIDs(ctx, pipes, "get_server_list")
	for _, server := range servers {
		clients, err := b.askPIDs(ctx, pipes, fmt.Sprintf("get_client_list %d", server))
		if err != nil || slices.Contains(clients, pid) {
			return server, err
		}
	}
	return 0, err
}

// startClient starts a spatial probe, and gives what it sees and its server's PID.
func (b *bench) startClient(ctx context.Context, t tenant) (sight, int, error) {
	s, err := b.startProbe(ctx, t)
	if err != nil {
		return s, 0, err
	}
	server, err := b.serverOf(ctx, s.Pipes, s.PID)
	if err == nil && server == 0 {
		err = fmt.Errorf("MPS does not list the spatial replica (PID %d) as a client", s.PID)
	}
	return s, server, err
}
