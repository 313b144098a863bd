package upgrade

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
)

const (
	// terminalGrace is how long after a SIGHUP the terminal may still be there, although it is being closed. A shell
	// signals its jobs first, and then exits.
	terminalGrace = 2 * time.Second
	// hangUpWindow is for how long after the loss of the terminal a SIGHUP is put down to that loss.
	hangUpWindow = time.Second
)

// UnderNohup says that SIGHUP was ignored when the process started. It must be read before anything subscribes to SIGHUP,
// because subscribing stops the signal from being ignored.
var UnderNohup = signal.Ignored(syscall.SIGHUP)

// watchHangUps tells the two meanings of SIGHUP apart, until the process exits. A signal that comes with the loss of the
// terminal calls stop, or under nohup nothing. Any other calls upgrade.
func watchHangUps(hangUps <-chan os.Signal, log *slog.Logger, upgrade, stop func()) {
	var (
		lostAt time.Time
		// polls is nil once there is no terminal. Without the polls, the old loss of a disowned job would seem new.
		polls <-chan time.Time
	)
	if hasTerminal() {
		polls = time.Tick(time.Second)
	}
	poll := func() {
		if !hasTerminal() {
			lostAt, polls = time.Now(), nil
		}
	}
	for {
		select {
		case <-polls:
			poll()
			continue
		case <-hangUps:
		}
		for signalled := time.Now(); polls != nil && time.Since(signalled) < terminalGrace; poll() {
			time.Sleep(20 * time.Millisecond)
		}
		switch {
		case time.Since(lostAt) > hangUpWindow:
			upgrade()
		case UnderNohup:
			log.Info("the terminal has gone, and under nohup the provider goes on")
		default:
			log.Info("the terminal has gone")
			stop()
		}
	}
}

// hasTerminal reports whether the process has a controlling terminal. A lack of files changes nothing about that.
func hasTerminal() bool {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return openfiles.Exhausted(err)
	}
	defer terminal.Close()
	return true
}
