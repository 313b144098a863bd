// Package container runs replicas as containers on one machine, through the command line of Docker or Podman. It also
// manages their images, finds their processes in /proc, and gives them a route to a port of the host.
package container

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// ownerLabel is the label on every container that this package creates. Its value is the owner ID given to Open.
const ownerLabel = "faas-slice.owner"

// Engine is a working installation of Docker or Podman.
type Engine struct {
	// Program is the path of the engine's command-line client.
	Program string
	Traits
	// owner is the value of ownerLabel on this Engine's containers.
	owner  string
	podman bool
	// processesSeen is true once any container's processes have been found in this process's /proc.
	processesSeen atomic.Bool
	// processesMissed is true once a running container's processes have been looked for there, and not found.
	processesMissed atomic.Bool
	// tagMu lets one command at a time change image tags, because Podman 4.3 loses a tag that is added during another
	// change.
	tagMu sync.Mutex
	// passwdByImage caches the text of each image's /etc/passwd, by image ID.
	passwdByImage sync.Map
}

// Name returns the name of the engine's program, such as "docker", for use in messages.
func (e *Engine) Name() string { return filepath.Base(e.Program) }

// Open finds an engine, and removes the containers that an earlier process with this owner ID left behind. If program
// is empty, Open uses the first of docker and podman that works.
func Open(program, owner string) (*Engine, error) {
	programs := []string{program}
	if program == "" {
		programs = []string{"docker", "podman"}
	}
	var failures []string
	for _, program := range programs {
		engine, err := open(program, owner)
		if err == nil {
			return engine, nil
		}
		failures = append(failures, err.Error())
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func open(program, owner string) (*Engine, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("%s is not installed", program)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	e := &Engine{Program: path, owner: owner}
	// Podman may be installed under Docker's name.
	version, err := e.run("--version")
	if err != nil {
		return nil, err
	}
	e.podman = strings.Contains(strings.ToLower(version), "podman")
	leftovers, err := e.run("ps", "--all", "--quiet", "--filter", "label="+ownerLabel+"="+owner)
	if err == nil && leftovers != "" {
		err = e.remove(strings.Fields(leftovers)...)
	}
	if err != nil {
		return nil, err
	}
	e.Traits, err = e.readTraits()
	return e, err
}

// Facts are all that has been found out about an engine. Another process can go on with them without asking the engine.
type Facts struct {
	Program string
	Podman  bool
	Traits
	ProcessesSeen, ProcessesMissed bool
}

// Facts returns what Resume needs.
func (e *Engine) Facts() Facts {
	return Facts{
		Program: e.Program, Podman: e.podman, Traits: e.Traits,
		ProcessesSeen: e.processesSeen.Load(), ProcessesMissed: e.processesMissed.Load(),
	}
}

// Resume returns an engine that another process has opened. Unlike Open, it leaves that process's containers running.
func Resume(facts Facts, owner string) *Engine {
	e := &Engine{Program: facts.Program, podman: facts.Podman, Traits: facts.Traits, owner: owner}
	e.processesSeen.Store(facts.ProcessesSeen)
	e.processesMissed.Store(facts.ProcessesMissed)
	return e
}

func (e *Engine) remove(containers ...string) error {
	args := []string{"rm", "--force", "--volumes"}
	if e.podman {
		args = append(args, "--ignore", "--time", "0")
	}
	_, err := e.run(append(args, containers...)...)
	return err
}

// run runs an engine command with a timeout of one minute, and returns its standard output.
func (e *Engine) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return e.runContext(ctx, args...)
}

// runContext waits while this process can open no more files, since a command that is given up may leave a container behind.
func (e *Engine) runContext(ctx context.Context, args ...string) (string, error) {
	for {
		output, err := e.runOnce(ctx, args...)
		if !openfiles.Exhausted(err) || !pause.For(ctx, 250*time.Millisecond) {
			return output, err
		}
	}
}

func (e *Engine) runOnce(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, e.Program, args...)
	// The command gets its own process group, so that a Ctrl-C meant for the provider does not interrupt the provider's
	// clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		// Podman prints a warning for each retry before its final error, and only that error is kept.
		message := stderr.String()
		message = message[strings.LastIndex(message, "\nError: ")+1:]
		message = strings.Join(strings.Fields(message), " ")
		return "", fmt.Errorf("%s %s: %w: %s", e.Name(), args[0], err, failure.Excerpt(message))
	}
	return strings.TrimSpace(string(output)), nil
}
