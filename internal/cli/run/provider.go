package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

const (
	// logName is the file in the state directory that a started provider logs to. It is emptied at a start once it is
	// over maxLogBytes.
	logName     = "provider.log"
	maxLogBytes = 16 << 20
	// startTimeout is how long a started provider may take to listen.
	startTimeout = time.Minute
)

// IsVacant tells whether an address is one at which a provider can be started: it is on loopback, and nothing listens there.
func IsVacant(ctx context.Context, address *url.URL) bool {
	return address.Scheme == "http" && address.Path == "" && address.Port() != "" && remote.IsLoopback(address) &&
		errors.Is(dial(ctx, address.Host), syscall.ECONNREFUSED)
}

func dial(ctx context.Context, host string) error {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", host)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Provider is a "faas-slice local" that runs as a child of this process, and ends with it.
type Provider struct {
	// LogFile has its output, from the offset logStart on.
	LogFile  string
	logStart int64
	cmd      *exec.Cmd
	exited   chan struct{}
}

// StartProvider starts a provider with further flags, and returns once that listens. The caller must stop it.
func StartProvider(ctx context.Context, listen, stateDir string, flags ...string) (*Provider, error) {
	p := &Provider{LogFile: filepath.Join(stateDir, logName), exited: make(chan struct{})}
	log, err := p.openLog()
	if err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	defer log.Close()
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p.cmd = exec.Command(binary, append([]string{"local", "--listen", listen, "--state-dir", stateDir}, flags...)...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// In a session of its own the provider gets no signal from the terminal, so each Ctrl-C reaches it once, through Stop.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Linux sends Pdeathsig when the thread that started the child ends.
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // ProcessState has the outcome.
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting a provider: %w", err)
	}
	if err := p.awaitPort(ctx, listen); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// openLog appends, since the log may be that of another provider which still has the directory.
func (p *Provider) openLog() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(p.LogFile), 0o700); err != nil {
		return nil, err
	}
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if info, err := os.Stat(p.LogFile); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	} else if err == nil {
		p.logStart = info.Size()
	}
	return os.OpenFile(p.LogFile, flags, 0o600)
}

func (p *Provider) awaitPort(ctx context.Context, listen string) error {
	for began := time.Now(); dial(ctx, listen) != nil; {
		select {
		case <-p.exited:
			return p.exitError()
		default:
		}
		if time.Since(began) > startTimeout {
			return fmt.Errorf("the provider does not listen after %s; see %s", startTimeout, p.LogFile)
		}
		if !pause.For(ctx, 20*time.Millisecond) {
			return errors.New("interrupted")
		}
	}
	return nil
}

// exitError quotes the last line of a provider that has exited.
func (p *Provider) exitError() error {
	const mostBytes = 2000
	var tail []byte
	if file, err := os.Open(p.LogFile); err == nil {
		defer file.Close()
		size, _ := file.Seek(0, io.SeekEnd) // Without the last line, the error still names the file.
		tail, _ = io.ReadAll(io.NewSectionReader(file, max(p.logStart, size-mostBytes), mostBytes))
	}
	text := strings.TrimSpace(string(tail))
	lastLine := strings.TrimPrefix(text[strings.LastIndexByte(text, '\n')+1:], "faas-slice: ")
	return fmt.Errorf("the provider has ended (%s), and the last line of %s is: %s", p.cmd.ProcessState, p.LogFile, plain.Text(lastLine))
}

// Explain returns why the provider has exited, if it has, and otherwise err.
func (p *Provider) Explain(err error) error {
	select {
	case <-p.exited:
		return p.exitError()
	default:
		return err
	}
}

// Serve returns when the context ends, or with an error when the provider fails.
func (p *Provider) Serve(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-p.exited:
		if !p.cmd.ProcessState.Success() {
			return p.exitError()
		}
	}
	return nil
}

// Stop returns once the provider has finished its calls and ended its replicas. A further signal cuts the calls off.
func (p *Provider) Stop() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	for {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // This fails only if it has exited.
		select {
		case <-p.exited:
			return
		case <-signals:
		}
	}
}
