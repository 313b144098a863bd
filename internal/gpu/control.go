package gpu

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// Daemon identifies one GPU's MPS control daemon, and gives the paths of its files.
type Daemon struct {
	// UUID is the GPU's UUID.
	UUID string
	// Root is the directory that has a subdirectory for each GPU. Keep it short, because the path of a Unix socket is
	// limited to 107 bytes.
	Root string
}

// Pipes returns the directory through which clients reach the daemon.
func (d Daemon) Pipes() string { return filepath.Join(d.Root, d.UUID, "pipe") }

// Logs returns the directory where the daemon and its server write their logs.
func (d Daemon) Logs() string { return filepath.Join(d.Root, d.UUID, "log") }

// Socket returns the path of the Unix socket on which the daemon listens.
func (d Daemon) Socket() string { return filepath.Join(d.Pipes(), "control") }

// startedAfter reports whether the daemon created its socket after the given time. It allows for a file's timestamp
// lagging the clock by one kernel tick.
func (d Daemon) startedAfter(at time.Time) bool {
	const tick = 20 * time.Millisecond
	socket, err := os.Stat(d.Socket())
	return err == nil && socket.ModTime().Add(tick).After(at)
}

// Control runs MPS control daemons and sends them commands. Program implements it with NVIDIA's control program.
type Control interface {
	// Serve runs the daemon until it dies or the context ends.
	Serve(ctx context.Context, d Daemon) error
	// Ask sends the daemon one command and returns its reply.
	Ask(ctx context.Context, d Daemon, command string) (string, error)
}
