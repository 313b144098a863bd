package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	sdk "github.com/openfaas/go-sdk"
)

// callTimeout bounds a call and a drain, so that a stuck tenant costs seconds.
const callTimeout = 15 * time.Second

// stopPatience is how long a provider may take to stop before it is killed.
const stopPatience = 2 * callTimeout

// provider is a running `faas-slice local`.
type provider struct {
	// dir holds its state, its log and a check's own files.
	dir    string
	url    string
	api    *sdk.Client
	card   card
	cmd    *exec.Cmd
	exited chan struct{}
	// flags are those that its check adds.
	flags []string
	// started holds the processes that were seen below it, in case they outlive it.
	started []process
}

type card struct{ uuid, model string }

func startProvider(ctx context.Context, o options, flags ...string) (*provider, error) {
	// $TMPDIR may be too long for the sockets that some checks put here.
	dir, err := os.MkdirTemp("/tmp", "gpu-check-")
	if err != nil {
		return nil, err
	}
	p := &provider{dir: dir, flags: flags}
	if err := p.launch(ctx, o); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", o.provider, err), os.RemoveAll(dir))
	}
	if err := p.connect(ctx); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// launch starts its process, on the state of an earlier one if there was one.
func (p *provider) launch(ctx context.Context, o options) error {
	free, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := free.Addr().String()
	p.url = "http://" + address
	if err := errors.Join(free.Close(), os.MkdirAll(p.noPipes(), 0o700)); err != nil {
		return err
	}
	output, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()

	cmd := exec.Command(o.provider, "local", o.gpusFlag(), // stop ends it, after its replicas.
		"--listen", address, "--state-dir", filepath.Join(p.dir, "state"), "--call-timeout", callTimeout.String())
	cmd.Args = append(cmd.Args, p.flags...)
	cmd.Stdout, cmd.Stderr = output, output
	// Ctrl-C reaches us alone, so that it is stopped once and in order. It also stops if we are killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Its log says more than its exit code.
		close(exited)
	}()
	return nil
}

var cardSeries = regexp.MustCompile(`(?m)^faas_slice_gpu_bookable_memory_bytes\{gpu="([^"]+)",model="([^"]*)"`)

func (p *provider) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var metrics []byte
	err := await(ctx, "the provider", func() (bool, error) {
		select {
		case <-p.exited:
			return false, fmt.Errorf("it exited: %s", lastLine(p.log()))
		default:
		}
		var err error
		metrics, err = get(ctx, p.url+"/metrics")
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	found := cardSeries.FindStringSubmatch(string(metrics))
	if found == nil {
		return fmt.Errorf("the provider shows no GPU in /metrics: %s", strings.Join(p.excerpt(false), "; "))
	}
	p.card = card{uuid: found[1], model: found[2]}

	user, userErr := os.ReadFile(filepath.Join(p.dir, "state", "basic-auth-user"))
	password, passwordErr := os.ReadFile(filepath.Join(p.dir, "state", "basic-auth-password"))
	gateway, urlErr := url.Parse(p.url)
	p.api = sdk.NewClient(gateway, &sdk.BasicAuth{Username: string(user), Password: string(password)}, client)
	return errors.Join(userErr, passwordErr, urlErr)
}

// noPipes is an empty pipe directory. A process that is given it stays out of any MPS that the machine itself runs.
func (p *provider) noPipes() string { return filepath.Join(p.dir, "no-pipes") }

func (p *provider) log() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log")) // With no log there is nothing to show.
	return string(text)
}

// excerpt gives the log's last warnings and errors, or its last lines of any level.
func (p *provider) excerpt(anyLevel bool) []string {
	lines := slices.DeleteFunc(strings.Split(p.log(), "\n"), func(line string) bool {
		return line == "" || !anyLevel && !strings.Contains(line, "WARN") && !strings.Contains(line, "ERROR")
	})
	most := 3
	if anyLevel {
		most = 15
	}
	return lines[max(len(lines)-most, 0):]
}

// remember notes the processes that are below the provider now.
func (p *provider) remember() {
	select {
	case <-p.exited: // Its PID may be another's by now.
	default:
		p.started = append(p.started, descendants(p.cmd.Process.Pid)...)
	}
}

// shutDown ends the provider's process, if that still runs.
func (p *provider) shutDown() {
	p.remember()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have exited.
	select {
	case <-p.exited:
	case <-time.After(stopPatience):
		log.Print("the provider did not stop, so it is killed")
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// stop ends the provider, and whatever it leaves behind.
func (p *provider) stop() {
	p.shutDown()
	for _, left := range p.started {
		if left.kill() {
			log.Printf("the provider left %s (%d) running, so it is killed", left.command, left.pid)
		}
	}
	if err := os.RemoveAll(p.dir); err != nil {
		log.Print(err)
	}
}
