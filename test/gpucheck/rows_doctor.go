package main

import (
	"context"
	"errors"
	"log"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

var (
	doctorRow = row{"doctor/exit", behaviour, "faas-slice doctor exits 0"}

	doctorCheck = check{name: "doctor", rows: []row{doctorRow}, phases: 2, run: checkDoctor}
)

func checkDoctor(ctx context.Context, b *bench) error {
	b.shutDown() // The doctor has the card to itself, with no MPS daemon of ours on it.
	return b.runDoctor(ctx)
}

// runDoctor logs all that the doctor prints, since that holds its own measurements and cures.
func (b *bench) runDoctor(ctx context.Context) error {
	// The check runs host processes alone, so its verdict must not depend on the machine's container engine.
	cmd := exec.CommandContext(ctx, b.options.provider, "doctor", "--engine=none", b.gpusFlag())
	cmd.Env = environment()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	// It is given time to end its own tenants.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, callTimeout
	start := time.Now()
	output, err := cmd.CombinedOutput()
	for line := range strings.Lines(string(output)) {
		log.Print("doctor: ", line)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return err
	}
	b.record(doctorRow, err == nil, "%s after %.0f s: %.160s", cmd.ProcessState, time.Since(start).Seconds(), lastLine(string(output)))
	return nil
}
