package keeper

import (
	"bytes"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// Child is a process that the keeper has started. ReadOutput and PauseOutput must not run beside any other method that
// deals with the output.
//
// Errors from the pipe are ignored throughout: a read ends only at the pipe's end or at a deadline, and setting a deadline
// fails only once the pipe is closed.
type Child struct {
	Name string
	// PID is also the ID of the child's session and process group.
	PID int

	client *Client
	// exited is closed once status is set.
	exited chan struct{}
	status syscall.WaitStatus

	// pipe is the read end of the pipe to which the child and its descendants print.
	pipe *os.File
	sink lines.Sink
	// reading has the goroutine that reads the pipe. That goroutine leaves the start of an unfinished line in unfinished.
	reading    sync.WaitGroup
	unfinished []byte
	finish     sync.Once
}

func (c *Child) markExited(status syscall.WaitStatus) {
	c.status = status
	close(c.exited)
}

// Exited returns a channel that is closed once the child itself has exited. Its descendants may still run.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// ExitStatus returns the child's exit code or fatal signal. Call it only after Exited is closed.
func (c *Child) ExitStatus() failure.ExitInfo {
	if c.status.Signaled() {
		return failure.ExitInfo{Signal: c.status.Signal()}
	}
	return failure.ExitInfo{Code: c.status.ExitStatus()}
}

// Kill sends SIGKILL to the child's process group, unless the child has exited.
func (c *Child) Kill() { killGroup(c.PID, c.exited) }

// ReadOutput begins to pass the child's output to the sink. Unfinished is what PauseOutput has returned, in this process
// or in another, or nil for a new child.
func (c *Child) ReadOutput(sink lines.Sink, unfinished []byte) {
	c.sink = sink
	_ = c.pipe.SetReadDeadline(time.Time{})
	c.reading.Go(func() {
		c.unfinished, _ = sink.ReadWholeLines(io.MultiReader(bytes.NewReader(unfinished), c.pipe))
	})
}

// PauseOutput stops reading, and returns the start of a line whose end has not come yet. Later output waits in the pipe.
func (c *Child) PauseOutput() (unfinished []byte) {
	c.stopReadingAt(time.Now())
	unfinished, c.unfinished = c.unfinished, nil
	return unfinished
}

// FinishOutput passes the last output of a child that has exited to the sink.
func (c *Child) FinishOutput() {
	c.finish.Do(func() {
		// The deadline ends the read if another process has been passed the pipe and keeps it open.
		c.stopReadingAt(time.Now().Add(time.Second))
		c.sink.Finish(c.unfinished)
	})
}

func (c *Child) stopReadingAt(deadline time.Time) {
	_ = c.pipe.SetReadDeadline(deadline)
	c.reading.Wait()
}

// Release makes the keeper forget a child that has exited, once all its output has been passed on.
func (c *Child) Release() {
	c.FinishOutput()
	c.Leave()
	c.client.release(c.Name)
}

// Leave closes this process's copy of the pipe, and leaves the child to another client.
func (c *Child) Leave() { _ = c.pipe.Close() }
