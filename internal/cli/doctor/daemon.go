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

// mpsParent holds the pipe directory. $TMPDIR may be too long for a socket.
const mpsParent = "/tmp"

// daemon is an MPS daemon of the doctor's own. One that serves replicas has other pipes, and is never spoken to.
type daemon struct {
	gpu.MPS
	// stop ends it and its server, and removes its files.
	stop func()
}

func startDaemon(ctx context.Context, control gpu.Control, uuid string) (*daemon, error) {
	root, err := os.MkdirTemp(mpsParent, "doctor-")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(root, "supervisor.log"))
	if err != nil {
		_ = os.Remove(root)
		return nil, err
	}
	// It outlasts a Ctrl-C, since its clients must end first.
	serving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var supervisor sync.WaitGroup
	d := &daemon{MPS: gpu.MPS{Daemon: gpu.Daemon{UUID: uuid, Root: root}, Control: control}, stop: func() {
		cancel()
		supervisor.Wait()
		_ = log.Close()
		_ = os.RemoveAll(root)
	}}
	supervisor.Go(func() { d.Supervise(serving, slog.New(slog.NewTextHandler(log, nil))) })

	ctx, giveUp := context.WithTimeout(ctx, 15*time.Second)
	defer giveUp()
	if err := d.Await(ctx); err != nil {
		defer d.stop()
		return nil, d.explain(err)
	}
	return d, nil
}

var errNotJoined = errors.New("the tenant is not among MPS's clients, and no limit holds one that has not joined")

// checkJoined gives errNotJoined for a tenant that runs outside MPS, as one that cannot reach the daemon silently does.
func (d *daemon) checkJoined(ctx context.Context, isTenant func(pid int) bool) error {
	// A server that has failed, or is in the state FAULT, is the better explanation.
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

// explain adds the last events of the daemon's log, as that is about to be removed.
func (d *daemon) explain(err error) error {
	if events := d.LastLogLines(3); len(events) > 0 {
		return fmt.Errorf("%w; the MPS daemon's log ends with %q", err, strings.Join(events, " / "))
	}
	// A daemon that could not be run has no log, and its supervisor has the reason. Without either, the error stands alone.
	supervisor, _ := os.ReadFile(filepath.Join(d.Root, "supervisor.log"))
	if text := strings.TrimSpace(string(supervisor)); text != "" {
		return fmt.Errorf("%w; its supervisor logged %q", err, text[strings.LastIndex(text, "\n")+1:])
	}
	return err
}
