package gpu

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// Daemon names one GPU's MPS control daemon.
type Daemon struct {
	UUID string
	// Root holds a folder for each GPU. Keep it short: the path of a Unix socket ends at 107 bytes.
	Root string
}

// Pipes is the directory through which clients reach the daemon.
func (d Daemon) Pipes() string { return filepath.Join(d.Root, d.UUID, "pipe") }

// Logs is the directory where the daemon and its server write their logs.
func (d Daemon) Logs() string { return filepath.Join(d.Root, d.UUID, "log") }

// Socket is where the daemon listens.
func (d Daemon) Socket() string { return filepath.Join(d.Pipes(), "control") }

// startedAfter tells whether the daemon made its socket after that time. A file's time may lag the clock by a tick.
func (d Daemon) startedAfter(at time.Time) bool {
	const tick = 20 * time.Millisecond
	socket, err := os.Stat(d.Socket())
	return err == nil && socket.ModTime().Add(tick).After(at)
}

// Control is the talk with MPS's control program.
type Control interface {
	// Serve runs the daemon until it dies or the context ends.
	Serve(ctx context.Context, d Daemon) error
	// Ask sends the daemon one command and gives its reply.
	Ask(ctx context.Context, d Daemon, command string) (string, error)
}
