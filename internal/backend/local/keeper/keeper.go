// Package keeper is the parent of the replicas' processes. Only a parent learns how a process has exited, and a replica
// dies with its parent. The keeper therefore stays in the process that the user started, while providers come and go
// with each upgrade in place. They ask it to start processes, and adopt those of their predecessors.
//
// A keeper may be much older than the provider that talks to it, so the messages in this file may gain fields, but never
// lose or change one.
package keeper

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/sys/link"
)

// Command is a program to start. It runs in a session of its own, with its output and its errors in one pipe.
type Command struct {
	Path string
	// Args begins with the program's name.
	Args []string
	Env  []string
	Dir  string
	// Tag, unless it is 0, is a number that the process and all its descendants carry. See TagOf.
	Tag uint64
}

// request is a provider's message. With neither Start nor Release, it asks to adopt the child.
type request struct {
	// Name identifies the child.
	Name string `json:"name"`
	// Start is a Command as a gob, because JSON would change arguments and variables that are not UTF-8.
	Start []byte `json:"start,omitempty"`
	// Release makes the keeper forget the child, and kill it if it still runs. It gets no reply.
	Release bool `json:"release,omitempty"`
}

// reply answers a request, and then carries the child's output pipe. A second reply follows when the child exits.
type reply struct {
	Name  string              `json:"name"`
	PID   int                 `json:"pid,omitempty"`
	Error string              `json:"error,omitempty"`
	Errno syscall.Errno       `json:"errno,omitempty"`
	Exit  *syscall.WaitStatus `json:"exit,omitempty"`
}

// Keeper starts processes, and holds each one's output pipe and exit status until it is released. The zero value is ready
// for use.
type Keeper struct {
	mu       sync.Mutex // guards children
	children map[string]*process
}

type process struct {
	pid    int
	output *os.File
	// exited is closed once status is set.
	exited chan struct{}
	status syscall.WaitStatus
}

// Connect returns a new connection to the keeper, to be given to NewClient in any process. The keeper serves the
// connection until it is closed.
func (k *Keeper) Connect() (*os.File, error) {
	near, far, err := link.Pair()
	if err == nil {
		go k.serve(near)
	}
	return far, err
}

// serve answers one provider. Errors in sending are ignored, because they mean that the provider has gone, which ends the loop.
func (k *Keeper) serve(provider *link.Link) {
	defer provider.Close()
	gone := make(chan struct{})
	defer close(gone)
	for {
		var r request
		_, err := provider.Receive(&r)
		if errors.Is(err, link.ErrFilesLost) {
			// The request was too large for a packet. A client has only one request open, so it needs no name.
			_ = provider.Send(refusal("", err))
			continue
		} else if err != nil {
			return
		}
		if r.Release {
			k.release(r.Name)
			continue
		}
		child, err := k.startOrFind(r)
		if err == nil {
			err = provider.Send(reply{Name: r.Name, PID: child.pid}, child.output)
		}
		if err != nil {
			_ = provider.Send(refusal(r.Name, err))
			continue
		}
		go func() {
			select {
			case <-child.exited:
				_ = provider.Send(reply{Name: r.Name, Exit: &child.status})
			case <-gone:
			}
		}()
	}
}

func refusal(name string, err error) reply {
	errno, _ := errors.AsType[syscall.Errno](err)
	return reply{Name: name, Error: err.Error(), Errno: errno}
}

func (k *Keeper) startOrFind(r request) (*process, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.Start != nil {
		var command Command
		if err := gob.NewDecoder(bytes.NewReader(r.Start)).Decode(&command); err != nil {
			return nil, err
		}
		child, err := start(command)
		if err != nil {
			return nil, err
		}
		if k.children == nil {
			k.children = map[string]*process{}
		}
		k.children[r.Name] = child
	}
	if k.children[r.Name] == nil {
		return nil, fmt.Errorf("no process was started as %s", r.Name)
	}
	return k.children[r.Name], nil
}

func (k *Keeper) release(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if child := k.children[name]; child != nil {
		delete(k.children, name)
		killGroup(child.pid, child.exited)
		_ = child.output.Close() // Nobody reads the pipe any more.
	}
}

// killGroup sends SIGKILL to the process group of a leader that has not exited. It needs no open file.
func killGroup(leader int, exited <-chan struct{}) {
	select {
	case <-exited:
	default:
		_ = syscall.Kill(-leader, syscall.SIGKILL) // The group may have ended just now.
	}
}

// start does without os/exec, which would keep one more file open for each process.
func start(command Command) (*process, error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer nothing.Close()
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	untag := tagChildren(command.Tag)
	pid, err := syscall.ForkExec(command.Path, command.Args, &syscall.ProcAttr{
		Dir: command.Dir, Env: command.Env, Files: []uintptr{nothing.Fd(), input.Fd(), input.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	})
	untag()
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "fork/exec", Path: command.Path, Err: err}, output.Close())
	}
	child := &process{pid: pid, output: output, exited: make(chan struct{})}
	go func() {
		defer close(child.exited)
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = syscall.Wait4(pid, &child.status, 0, nil) // No other error is possible for a child of one's own.
		}
	}()
	return child, nil
}
