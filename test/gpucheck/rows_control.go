package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var (
	noDaemonRow    = row{"control/no-daemon", note, "the control program's reply where no daemon runs"}
	wrongServerRow = row{"control/wrong-server", note, "get_client_list for a wrong PID"}
	wrongClientRow = row{"control/wrong-client", note, "terminate_client for a wrong PID"}
	statusRow      = row{"control/status", note, "get_server_status for a server that has a client"}
	unknownRow     = row{"control/unknown", note, "a command that does not exist"}
	terminateRow   = row{"control/terminate", note, "terminate_client for an idle client"}
	longPipesRow   = row{"control/long-pipes", note, "a daemon and a client at 25% in a pipe directory of 150 bytes"}

	repliesCheck = check{
		name: "replies", run: checkReplies,
		rows: []row{noDaemonRow, wrongServerRow, wrongClientRow, statusRow, unknownRow, terminateRow},
	}
	longPipesCheck = check{name: "long-pipes", rows: []row{longPipesRow}, run: checkLongPipes}
)

// noPID is above the highest PID that Linux gives out.
const noPID = 1<<22 + 1

func checkReplies(ctx context.Context, b *bench) error {
	b.record(noDaemonRow, true, "%s", b.ask(ctx, b.noPipes(), pingCommand))
	s, server, err := b.startClient(ctx, probe("client", "0.25", "2Gi"))
	if err != nil {
		return err
	}
	for _, question := range []struct {
		row     row
		command string
	}{
		{wrongServerRow, fmt.Sprintf("get_client_list %d", noPID)},
		{wrongClientRow, fmt.Sprintf("terminate_client %d %d", server, noPID)},
		{statusRow, fmt.Sprintf("get_server_status %d", server)},
		{unknownRow, "no_such_command"},
		{terminateRow, fmt.Sprintf("terminate_client %d %d", server, s.PID)},
	} {
		r := b.ask(ctx, s.Pipes, question.command)
		b.record(question.row, r.err == nil, "%s", r)
	}
	return nil
}

// checkLongPipes starts a daemon of its own, since the provider keeps its paths short. A socket's path ends at 107 bytes.
func checkLongPipes(ctx context.Context, b *bench) error {
	pipes := filepath.Join(b.dir, strings.Repeat("p", 150-len(b.dir)-1))
	if err := os.Mkdir(pipes, 0o700); err != nil {
		return err
	}
	stop, err := b.startDaemon(ctx, pipes)
	if err != nil {
		return err
	}
	// A daemon that fails here may say nothing, so there is nothing to wait for but time.
	_ = sleep(ctx, b.window/2)
	ping := b.ask(ctx, pipes, pingCommand)
	patient, cancel := context.WithTimeout(ctx, 40*time.Second)
	defer cancel()
	s, err := b.probeOnce(patient, envDevices+"="+b.card.uuid, envPipes+"="+pipes, envThreads+"=25")
	seen := fmt.Sprintf("%d of %d SMs on %s", s.SMs, b.whole.SMs, s.Device)
	if err != nil {
		seen = err.Error()
	}
	if daemon := stop(); ctx.Err() == nil {
		b.record(longPipesRow, err == nil, "daemon: %s; ping: %s; client: %s", daemon, ping, seen)
	}
	return context.Cause(ctx)
}

// startDaemon runs a control daemon. Stop ends it and its server, and says how it had fared until then.
func (b *bench) startDaemon(ctx context.Context, pipes string) (stop func() string, err error) {
	if b.simulated() {
		return func() string { return "none when simulated" }, nil
	}
	ctx = context.WithoutCancel(ctx) // After Ctrl-C too it is asked to quit before it is killed.
	cmd := b.control(ctx, pipes, "-f")
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	daemon, _ := findProcess(cmd.Process.Pid)
	return func() string {
		ran, servers := daemon.alive(), descendants(cmd.Process.Pid)
		if ran {
			b.ask(ctx, pipes, "quit")
			quitting, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			_ = await(quitting, "the daemon to quit", func() (bool, error) { return !daemon.alive(), nil })
		}
		for _, p := range append(servers, daemon) {
			p.kill()
		}
		_ = cmd.Wait() // The state below says how it ended.
		if ran {
			return "ran"
		}
		return fmt.Sprintf("%s, %.160q", cmd.ProcessState, lastLine(output.String()))
	}, nil
}
