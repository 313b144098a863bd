// Package container runs containers through the command line of Docker or Podman.
// It may import lines, listening, pause, failure and the pure packages.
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
)

// ownerLabel is on every container that is started here, with the owner's ID.
const ownerLabel = "faas-slice.owner"

// Engine is a container engine that answers.
type Engine struct {
	// Program is its path.
	Program string
	Traits
	owner  string
	podman bool
	// seen says that a container's processes have been found in our /proc, and missed that a running one's were not.
	seen, missed atomic.Bool
	// naming lets one command at a time change an image's names. Podman 4.3 loses a tag that is added during another change.
	naming sync.Mutex
	// passwds holds the text of /etc/passwd by image ID, for the images whose user has been looked up.
	passwds sync.Map
}

// Name is that of its program, for messages.
func (e *Engine) Name() string { return filepath.Base(e.Program) }

// Open finds an engine, and removes the containers that an earlier process with this owner ID left in it.
// With no program named, it takes the first of docker and podman that answers.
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
	left, err := e.run("ps", "--all", "--quiet", "--filter", "label="+ownerLabel+"="+owner)
	if err == nil && left != "" {
		err = e.remove(strings.Fields(left)...)
	}
	if err != nil {
		return nil, err
	}
	e.Traits, err = e.readTraits()
	return e, err
}

func (e *Engine) remove(containers ...string) error {
	args := []string{"rm", "--force", "--volumes"}
	if e.podman {
		args = append(args, "--ignore", "--time", "0")
	}
	_, err := e.run(append(args, containers...)...)
	return err
}

func (e *Engine) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return e.runUntil(ctx, args...)
}

func (e *Engine) runUntil(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, e.Program, args...)
	// A Ctrl-C that is meant for the provider must not cut its clean-up short.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		// Podman warns of each retry before it gives its error.
		said := stderr.String()
		said = said[strings.LastIndex(said, "\nError: ")+1:]
		return "", fmt.Errorf("%s %s: %w: %s", e.Name(), args[0], err, failure.Excerpt(strings.Join(strings.Fields(said), " ")))
	}
	return strings.TrimSpace(string(output)), nil
}
