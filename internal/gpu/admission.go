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

// ServerFailedError says that the daemon's last server exited with an error, and that none has started well since.
type ServerFailedError struct {
	daemon Daemon
	// pid tells one failure from the next, and logged quotes the log as it was then.
	pid, logged string
}

func (e *ServerFailedError) Error() string {
	return fmt.Sprintf("the MPS server of %s fails to start; it needs a Volta card or later, %s and libcuda.so.1 of the driver's own "+
		"version, and free GPU memory; mend that, or set faas-slice/sharing: temporal%s", e.daemon.UUID, serverName, e.logged)
}

// Check tells why MPS would not take a new client now, or gives nil. It changes nothing.
func (m MPS) Check(ctx context.Context) error {
	if err := m.Ping(ctx); err != nil {
		return fmt.Errorf("the MPS daemon does not answer: %w%s", err, m.quoteLog())
	}
	// A daemon that answers in a way that we cannot read holds no replica back.
	servers, err := m.Servers(ctx)
	if err != nil && ctx.Err() != nil {
		return err
	}
	active, starting := false, false
	for _, state := range servers {
		if state == ServerFault {
			return fmt.Errorf("the MPS server of %s is in the state FAULT after a fatal GPU fault, and takes no client until all "+
				"of its old ones have exited; if that lasts, end the processes that nvidia-smi lists on the card", m.UUID)
		}
		active, starting = active || state == ServerActive, starting || state == ServerInitializing
	}
	// A server of an unknown state may be about to fail as the last did, so the log decides.
	if !active {
		if pid := m.failedServer(); pid != "" {
			return &ServerFailedError{daemon: m.Daemon, pid: pid, logged: m.quoteLog()}
		}
		if starting {
			return fmt.Errorf("the MPS server of %s is still starting; if that lasts, see that nvidia-smi answers%s", m.UUID, m.quoteLog())
		}
	}
	if m.terminating() {
		return fmt.Errorf("the MPS server of %s takes no client while it ends another's work", m.UUID)
	}
	return nil
}

// Await returns once MPS takes new clients. A process that started before the daemon answered would run outside MPS,
// with no limit, and one that started while the server is not ready would be refused.
//
// Only a client makes the daemon start a server. So where the last server has failed, Await asks for another,
// and returns as soon as that one has failed too.
func (m MPS) Await(ctx context.Context) error {
	var (
		why     error
		retried *ServerFailedError
	)
	for {
		err := m.Check(ctx)
		if err == nil {
			return nil
		}
		// A question that the context cut short tells less than the last whole answer.
		if why == nil || ctx.Err() == nil {
			why = err
		}
		failed, isFailure := errors.AsType[*ServerFailedError](err)
		switch {
		case isFailure && retried == nil:
			retried = failed
			if _, err := m.ask(ctx, fmt.Sprintf("start_server -uid %d", os.Geteuid())); err != nil {
				return fmt.Errorf("%w; asking for another server: %w", failed, err)
			}
		case isFailure && failed.pid != retried.pid:
			return failed
		}
		if !pause.For(ctx, 50*time.Millisecond) {
			return why
		}
	}
}

// openTerminationLock opens the file on which each terminate_client that is under way holds a shared lock.
// The lock only spares a new client a refusal, which is excused anyway, so its callers go on without it after an error.
func (d Daemon) openTerminationLock() (*os.File, error) {
	return os.OpenFile(filepath.Join(d.Root, d.UUID, "terminating"), os.O_RDONLY|os.O_CREATE, 0o600)
}

// markTerminating makes Await wait until the returned function is called.
func (d Daemon) markTerminating() (done func()) {
	file, err := d.openTerminationLock()
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_SH) // See openTerminationLock.
	return func() { unlockAndClose(file) }
}

func (d Daemon) terminating() bool {
	file, err := d.openTerminationLock()
	if err != nil {
		return false
	}
	defer unlockAndClose(file)
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// unlockAndClose unlocks first, since a child that is being started shares the file for a moment.
// Nothing was written, so neither call has an error that matters.
func unlockAndClose(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}
