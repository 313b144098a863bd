package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// mpsParentDir is where the MPS daemon's pipe directory is created. $TMPDIR is not used, since it may be too long for
// the path of a Unix socket.
const mpsParentDir = "/tmp"

// privateMPS is an MPS daemon that the doctor starts for itself. A daemon that serves replicas has a different pipe
// directory, so the doctor never talks to it.
type privateMPS struct {
	gpu.MPS
	// stop ends the daemon and its MPS server, and removes their files.
	stop func()
}

// startPrivateMPS starts an MPS daemon for the GPU with that UUID, and waits until the daemon answers.
func startPrivateMPS(ctx context.Context, control gpu.Control, uuid string) (*privateMPS, error) {
	root, err := os.MkdirTemp(mpsParentDir, "doctor-")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(root, "supervisor.log"))
	if err != nil {
		_ = os.Remove(root) // At worst, an empty temporary directory stays.
		return nil, err
	}
	// The daemon ignores Ctrl-C and runs until stop is called, because its clients must exit before it does.
	serving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var supervisor sync.WaitGroup
	d := &privateMPS{MPS: gpu.MPS{Daemon: gpu.Daemon{UUID: uuid, Root: root}, Control: control}, stop: func() {
		cancel()
		supervisor.Wait()
		// These errors are dropped: nothing reads the log any more, and at worst a temporary directory stays.
		_ = log.Close()
		_ = os.RemoveAll(root)
	}}
	supervisor.Go(func() { d.Supervise(serving, slog.New(slog.NewTextHandler(log, nil))) })

	ctx, cancelWait := context.WithTimeout(ctx, 15*time.Second)
	defer cancelWait()
	if err := d.Await(ctx); err != nil {
		defer d.stop()
		return nil, d.withLogTail(err)
	}
	return d, nil
}

var errNotJoined = errors.New("the tenant is not among MPS's clients, and no limit holds one that has not joined")

// checkJoined returns errNotJoined if the tenant is not a client of this daemon. A CUDA process that cannot reach the
// daemon reports no error, and simply runs outside MPS.
func (d *privateMPS) checkJoined(ctx context.Context, isTenant func(pid int) bool) error {
	// The server is checked first, because a failed server or the state FAULT explains more than a missing client.
	if err := d.Check(ctx); err != nil {
		return err
	}
	clients, err := d.Clients(ctx)
	if err != nil {
		return err
	}
	for pid := range clients {
		if isTenant(pid) {
			return nil
		}
	}
	return errNotJoined
}

// withLogTail adds the last lines of the daemon's log to err, because the log is about to be deleted.
func (d *privateMPS) withLogTail(err error) error {
	if events := d.LastLogLines(3); len(events) > 0 {
		return fmt.Errorf("%w; the MPS daemon's log ends with %q", err, strings.Join(events, " / "))
	}
	// A daemon that could not be started has no log, and its supervisor's log has the reason. If that log cannot be
	// read either, err is returned as it is.
	supervisor, _ := os.ReadFile(filepath.Join(d.Root, "supervisor.log"))
	if text := strings.TrimSpace(string(supervisor)); text != "" {
		return fmt.Errorf("%w; its supervisor logged %q", err, text[strings.LastIndex(text, "\n")+1:])
	}
	return err
}
