package gpu

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/backoff"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// Prepare creates the MPS daemon's directories. It never replaces an existing directory, because running containers
// have it mounted.
func (d Daemon) Prepare() error {
	// The pipe directory is writable by all, because replicas may have any UID and each creates its own socket there.
	err := errors.Join(os.MkdirAll(d.Logs(), 0o755), os.MkdirAll(d.Pipes(), 0o755), os.Chmod(d.Pipes(), 0o777))
	if err == nil && underSELinux() {
		err = labelForContainers(d.Pipes())
	}
	return err
}

// Supervise runs the MPS daemon until the context ends, and restarts it with back-off whenever it exits.
func (m MPS) Supervise(ctx context.Context, log *slog.Logger) {
	var restarts backoff.Backoff
	for {
		err := m.serveOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		delay := restarts.Fail(time.Now())
		log.Error("the MPS daemon ended", "gpu", m.UUID, "error", err, "log", m.LogFile(),
			"lastLines", m.LastLogLines(quotedLogLines), "restartIn", delay)
		if !pause.For(ctx, delay) {
			return
		}
	}
}

// serveOnce runs the daemon until it exits or the context ends, and keeps the daemon's logs small meanwhile.
func (m MPS) serveOnce(ctx context.Context) error {
	if err := m.Prepare(); err != nil {
		return err
	}
	// A dead daemon leaves its socket and lock file behind, from which a new daemon may conclude that another is running.
	leftovers, err := os.ReadDir(m.Pipes())
	for _, entry := range leftovers {
		err = errors.Join(err, os.RemoveAll(filepath.Join(m.Pipes(), entry.Name())))
	}
	if err != nil {
		return err
	}

	ended := make(chan error, 1)
	go func() { ended <- m.Control.Serve(ctx, m.Daemon) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(time.Minute):
			m.trimLogs()
		}
	}
}

// SuperviseAll runs an MPS daemon for each GPU that has a directory under root, including directories that appear
// later. It returns when the context ends.
func SuperviseAll(ctx context.Context, control Control, root string, log *slog.Logger) {
	var daemons sync.WaitGroup
	defer daemons.Wait()
	for running := map[string]bool{}; ; {
		dirs, _ := filepath.Glob(filepath.Join(root, "GPU-*")) // Glob fails only for a malformed pattern.
		for _, dir := range dirs {
			if uuid := filepath.Base(dir); !running[uuid] {
				running[uuid] = true
				log.Info("starting an MPS daemon", "gpu", uuid)
				daemons.Go(func() { MPS{Daemon: Daemon{UUID: uuid, Root: root}, Control: control}.Supervise(ctx, log) })
			}
		}
		if !pause.For(ctx, 500*time.Millisecond) {
			return
		}
	}
}
