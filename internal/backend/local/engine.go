package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/google/renameio/v2"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
)

// engineFinder finds the container engine (Docker or Podman) when the first container needs one, and caches it.
type engineFinder struct {
	// program is the engine that the user chose, or empty for the first one that responds.
	program string
	// owner is the state directory's ID, which marks this provider's containers.
	owner string
	// programFile is the file that records which engine was used, so that the next provider can clean up there.
	programFile string
	// serveCalls is given the listener on which the engine's containers call other functions, once that is opened.
	serveCalls func(net.Listener)
	log        *slog.Logger

	engine atomic.Pointer[container.Engine]

	mu sync.Mutex // is held during a search, and guards the fields below
	// calls is that listener, and route is how a container reaches it. The listener is nil until it is opened.
	calls net.Listener
	route container.HostRoute
}

// cached returns the engine, or nil if none has been found yet. It never waits.
func (f *engineFinder) cached() *container.Engine { return f.engine.Load() }

// get returns the engine, and searches for one if none has been found yet.
func (f *engineFinder) get() (*container.Engine, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if engine := f.cached(); engine != nil {
		return engine, nil
	}
	engine, err := container.Open(f.program, f.owner)
	if err != nil {
		return nil, fmt.Errorf("no container engine answers: %w", err)
	}
	if err := renameio.WriteFile(f.programFile, []byte(engine.Program), 0o600); err != nil {
		f.log.Warn("the engine's name is not stored, so after a crash its containers may stay until it is next used", "error", err)
	}
	f.engine.Store(engine)
	return engine, nil
}

// openCallPort gives the URL at which the engine's containers call functions, and opens that port on first use.
func (f *engineFinder) openCallPort(engine *container.Engine) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls != nil {
		return f.callURL(), nil
	}
	route, err := engine.HostRoute()
	if err != nil {
		return "", err
	}
	listener, err := route.Listener(context.Background())
	if err != nil {
		return "", err
	}
	f.calls, f.route = listener, route
	f.log.Info("taking calls from containers", "url", f.callURL())
	f.serveCalls(listener)
	return f.callURL(), nil
}

func (f *engineFinder) callURL() string {
	return "http://" + net.JoinHostPort(f.route.Host, strconv.Itoa(f.calls.Addr().(*net.TCPAddr).Port))
}

// removeLeftovers removes the containers that an earlier provider left in the engine that it used. Opening an engine
// removes them.
func (f *engineFinder) removeLeftovers() error {
	program, err := os.ReadFile(f.programFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		_, err = container.Open(string(program), f.owner)
	}
	return err
}
