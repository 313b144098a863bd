package simulated

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// Control simulates nvidia-cuda-mps-control. Like the real daemon, the simulated daemon listens on the socket "control"
// in the pipe directory, and logs the commands that it receives.
type Control struct {
	// scans, where set, is the cache of the simulated GPUs whose daemons this serves.
	scans *scanCache
}

// Ask sends the daemon one command.
func (Control) Ask(ctx context.Context, d gpu.Daemon, command string) (string, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", d.Socket())
	if err != nil {
		return "", fmt.Errorf("%w: Cannot find MPS control daemon process", err)
	}
	defer conn.Close()
	// Closing the connection only serves to interrupt the read, so its error does not matter.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintln(conn, command); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return strings.TrimSpace(string(reply)), err
}

// Serve answers commands until it is told to quit or the context ends.
func (c Control) Serve(ctx context.Context, d gpu.Daemon) error {
	log, err := d.OpenLog()
	if err != nil {
		return err
	}
	defer log.Close()
	state := &daemon{Daemon: d, scans: c.scans, cannotJoin: map[int]bool{}}
	for _, p := range scanProcesses()[d.UUID] {
		state.cannotJoin[p.pid] = true
	}

	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", d.Socket())
	if err != nil {
		return err
	}
	defer listener.Close()
	// Closing the listener only serves to interrupt Accept, so its error does not matter.
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		// Errors on one connection are ignored: they affect only that client, which sees them on its own side.
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		command, _ := bufio.NewReader(conn).ReadString('\n')
		fmt.Fprintf(log, "NEW UI\nCmd:%s\nUI closed\n", strings.TrimSpace(command))
		fmt.Fprintln(conn, state.answer(strings.Fields(command)))
		_ = conn.Close()
		if command == "quit\n" {
			return errors.New("it was told to quit")
		}
	}
}
