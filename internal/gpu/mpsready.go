package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// ServerFailedError says that the MPS daemon's last server exited with an error, and that no server has started
// successfully since.
type ServerFailedError struct {
	daemon Daemon
	// pid is the failed server's PID, which distinguishes one failure from the next.
	pid string
	// logExcerpt quotes the end of the daemon's log at the time when the failure was found.
	logExcerpt string
}

func (e *ServerFailedError) Error() string {
	return fmt.Sprintf("the MPS server of %s fails to start; it needs a Volta card or later, %s and libcuda.so.1 of the "+
		"driver's own version, and free GPU memory; mend that, or set faas-slice/sharing: temporal%s",
		e.daemon.UUID, serverProgramName, e.logExcerpt)
}

// Check returns the reason why MPS would not accept a new client now, or nil. It changes nothing.
func (m MPS) Check(ctx context.Context) error {
	if err := m.Ping(ctx); err != nil {
		return fmt.Errorf("the MPS daemon does not answer: %w%s", err, m.logExcerpt())
	}
	// A reply that cannot be parsed must not keep replicas from starting, so only the end of the context is an error here.
	servers, err := m.Servers(ctx)
	if err != nil && ctx.Err() != nil {
		return err
	}
	active, starting := false, false
	for _, state := range servers {
		if state == ServerFault {
			return fmt.Errorf("the MPS server of %s is in the state FAULT after a fatal GPU fault, and takes no client "+
				"until all of its old ones have exited; if that lasts, end the processes that nvidia-smi lists on the card",
				m.UUID)
		}
		active = active || state == ServerActive
		starting = starting || state == ServerInitializing
	}
	// A server whose state is unknown may be about to fail as the previous one did, so the daemon's log decides.
	if !active {
		if pid := m.lastFailedServerPID(); pid != "" {
			return &ServerFailedError{daemon: m.Daemon, pid: pid, logExcerpt: m.logExcerpt()}
		}
		if starting {
			return fmt.Errorf("the MPS server of %s is still starting; if that lasts, see that nvidia-smi answers%s",
				m.UUID, m.logExcerpt())
		}
	}
	if m.isTerminatingClient() {
		return fmt.Errorf("the MPS server of %s takes no client while it ends another's work", m.UUID)
	}
	return nil
}

// Await returns once MPS accepts new clients. A process that started before the daemon answered would run outside MPS,
// with no limit, and a process that started while the server was not ready would be refused.
//
// By itself, the daemon starts a server only when a client connects. So if the last server has failed, Await asks for
// another server, and returns an error as soon as that server has failed too.
func (m MPS) Await(ctx context.Context) error {
	var (
		notReady     error
		firstFailure *ServerFailedError
	)
	for {
		err := m.Check(ctx)
		if err == nil {
			return nil
		}
		// A check that the context cut short says less than the last complete check, so the earlier reason is kept.
		if notReady == nil || ctx.Err() == nil {
			notReady = err
		}
		failed, isFailure := errors.AsType[*ServerFailedError](err)
		switch {
		case isFailure && firstFailure == nil:
			firstFailure = failed
			if _, err := m.query(ctx, fmt.Sprintf("start_server -uid %d", os.Geteuid())); err != nil {
				return fmt.Errorf("%w; asking for another server: %w", failed, err)
			}
		case isFailure && failed.pid != firstFailure.pid:
			return failed
		}
		if !pause.For(ctx, 50*time.Millisecond) {
			return notReady
		}
	}
}

// openTerminationLock opens the file on which each terminate_client command in progress holds a shared lock. The lock
// only keeps a new client from being refused, and such a refusal is not counted against the replica. Callers therefore
// go on without the lock after an error.
func (d Daemon) openTerminationLock() (*os.File, error) {
	return os.OpenFile(filepath.Join(d.Root, d.UUID, "terminating"), os.O_RDONLY|os.O_CREATE, 0o600)
}

// markTerminating records that a client is being terminated, which makes Await wait until done is called.
func (d Daemon) markTerminating() (done func()) {
	file, err := d.openTerminationLock()
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_SH) // See openTerminationLock.
	return func() { unlockAndClose(file) }
}

// isTerminatingClient reports whether any process on this machine has called markTerminating and is not yet done.
func (d Daemon) isTerminatingClient() bool {
	file, err := d.openTerminationLock()
	if err != nil {
		return false
	}
	defer unlockAndClose(file)
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// unlockAndClose releases the lock explicitly, because a child process that is being started shares the open file for a
// moment and would keep it locked. Nothing was written to the file, so neither call has an error that matters.
func unlockAndClose(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}
