package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc/grpclog"

	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
)

// flushTimeout is how long a process that is exiting waits for each of its outputs to be read.
const flushTimeout = 2 * time.Second

// The commands that keep running write through these queues, so that a reader who stalls or leaves cannot stop them.
var (
	queuedStdout = logqueue.New(os.Stdout, logqueue.Notice)
	queuedStderr = logqueue.New(os.Stderr, logqueue.Notice)
	// outputIsQueued says that the command is one of those.
	outputIsQueued atomic.Bool
	// queuedAccessLog is set where --access-log is.
	queuedAccessLog atomic.Pointer[logqueue.Queue]
)

// queueOutput sends the libraries' own logs through the queue. From then on, a write to a closed pipe does not end the
// process.
var queueOutput = sync.OnceFunc(func() {
	// SIGPIPE is subscribed to and not ignored, because the replicas would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	outputIsQueued.Store(true)
	slog.SetDefault(queuedStderr.Logger())
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, queuedStderr))
})

// newLog returns the log of a command that keeps running.
func newLog() *slog.Logger {
	queueOutput()
	return queuedStderr.Logger()
}

// errorOutput returns where the error that ends the command is to be printed.
func errorOutput() io.Writer {
	if outputIsQueued.Load() {
		return queuedStderr
	}
	return os.Stderr
}

func printError(err error) { fmt.Fprintln(errorOutput(), "faas-slice:", err) }

// flushOutput writes what is still queued. It must be called before the process exits or is replaced.
func flushOutput() {
	if accessLog := queuedAccessLog.Load(); accessLog != nil {
		accessLog.Flush(flushTimeout)
	}
	queuedStdout.Flush(flushTimeout)
	queuedStderr.Flush(flushTimeout)
}
