package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	controlProgramName = "nvidia-cuda-mps-control"
	serverProgramName  = "nvidia-cuda-mps-server"
	// noDaemonMessage is what the control program prints when it runs as a client and finds no daemon.
	noDaemonMessage = "Cannot find MPS control daemon process"
)

// Program implements Control by running NVIDIA's nvidia-cuda-mps-control.
type Program struct {
	// ControlPath is the path of nvidia-cuda-mps-control, and ServerPath is the path of nvidia-cuda-mps-server, which
	// the daemon starts.
	ControlPath, ServerPath string
}

// FindProgram looks for both of MPS's programs. Debian keeps the server in /usr/sbin, which a user's PATH lacks,
// so the server is also looked for near the control program.
func FindProgram() (Program, error) {
	const installHint = "install the driver's package that has it " +
		"(nvidia-cuda-mps on Debian, nvidia-compute-utils-<version> on Ubuntu)"
	control, err := exec.LookPath(controlProgramName)
	if err != nil {
		return Program{}, fmt.Errorf("%s is not on PATH; %s", controlProgramName, installHint)
	}
	bin := filepath.Dir(control)
	sbin := filepath.Join(filepath.Dir(bin), "sbin")
	for _, dir := range []string{"", bin, sbin, "/usr/sbin"} {
		if server, err := exec.LookPath(filepath.Join(dir, serverProgramName)); err == nil {
			return Program{ControlPath: control, ServerPath: server}, nil
		}
	}
	return Program{}, fmt.Errorf("%s is neither on PATH, nor beside %s, nor in /usr/sbin; %s",
		serverProgramName, control, installHint)
}

func (p Program) command(ctx context.Context, d Daemon, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.ControlPath, args...)
	// Limits in the daemon's environment become the defaults of all its clients, so the daemon inherits no CUDA
	// variable from this process.
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "CUDA_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env,
		function.EnvCUDADevices+"="+d.UUID, function.EnvMPSPipes+"="+d.Pipes(), "CUDA_MPS_LOG_DIRECTORY="+d.Logs())
	if p.ServerPath != "" {
		// The daemon finds its server through PATH alone.
		dirs := slices.Insert(filepath.SplitList(os.Getenv("PATH")), 0, filepath.Dir(p.ServerPath))
		cmd.Env = append(cmd.Env, "PATH="+strings.Join(dirs, string(filepath.ListSeparator)))
	}
	return cmd
}

// Serve runs the daemon in the foreground. In that mode the daemon logs only to its standard output, which Serve sends
// to d.LogFile.
func (p Program) Serve(ctx context.Context, d Daemon) error {
	log, err := d.OpenLog()
	if err != nil {
		return err
	}
	defer log.Close()
	if os.Geteuid() != 0 {
		return p.serve(ctx, d, log, "-f")
	}
	// With -multiuser-server, one server accepts replicas of any UID. A version of the program that lacks the option
	// runs as a client instead, finds no daemon, and exits.
	err = p.serve(ctx, d, log, "-f", "-multiuser-server")
	if ctx.Err() != nil || !slices.Equal(d.LastLogLines(1), []string{noDaemonMessage}) {
		return err
	}
	const note = "faas-slice: this version of MPS lacks -multiuser-server, so the spatial replicas of one GPU must have one UID"
	if _, err := fmt.Fprintln(log, note); err != nil {
		return err
	}
	return p.serve(ctx, d, log, "-f")
}

func (p Program) serve(ctx context.Context, d Daemon, log *os.File, args ...string) error {
	const quitTimeout = 5 * time.Second
	cmd := p.command(ctx, d, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = quitTimeout
	cmd.Cancel = func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), quitTimeout)
		defer cancel()
		_, err := p.Ask(ctx, d, "quit")
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	// Kill the daemon's whole process group. A server that outlived its daemon would run beside the next daemon's
	// server, and no command could reach its clients.
	if killErr := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); !errors.Is(killErr, syscall.ESRCH) {
		err = errors.Join(err, killErr)
	}
	return err
}

// Ask sends the daemon one command and returns its reply. Each call starts the control program anew.
func (p Program) Ask(ctx context.Context, d Daemon, command string) (string, error) {
	cmd := p.command(ctx, d)
	cmd.Stdin = strings.NewReader(command + "\n")
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	reply := strings.TrimSpace(string(output))
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, reply)
	}
	return reply, nil
}
