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

// engineFinder looks for a container engine when the first container needs one.
type engineFinder struct {
	// program is empty for any. memo is a file that names the engine once it has been used.
	program, owner, memo string
	// serveCalls is given the port at which the engine's containers call functions.
	serveCalls func(net.Listener)
	log        *slog.Logger

	engine atomic.Pointer[container.Engine]

	mu sync.Mutex // is held during a search, and guards callURL
	// callURL is that port's, as a container reaches it.
	callURL string
}

// ifFound gives nil until an engine has been found. It never waits.
func (f *engineFinder) ifFound() *container.Engine { return f.engine.Load() }

func (f *engineFinder) get() (*container.Engine, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if engine := f.ifFound(); engine != nil {
		return engine, nil
	}
	engine, err := container.Open(f.program, f.owner)
	if err != nil {
		return nil, fmt.Errorf("no container engine answers: %w", err)
	}
	if err := renameio.WriteFile(f.memo, []byte(engine.Program), 0o600); err != nil {
		return nil, err
	}
	f.engine.Store(engine)
	return engine, nil
}

// openCallPort gives the URL at which the engine's containers call functions, and opens that port on first use.
func (f *engineFinder) openCallPort(engine *container.Engine) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.callURL != "" {
		return f.callURL, nil
	}
	route, err := engine.HostRoute()
	if err != nil {
		return "", err
	}
	listener, err := route.Listener(context.Background())
	if err != nil {
		return "", err
	}
	f.callURL = "http://" + net.JoinHostPort(route.Host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	f.log.Info("taking calls from containers", "url", f.callURL)
	f.serveCalls(listener)
	return f.callURL, nil
}

// removeLeftovers removes an earlier provider's containers, from the engine that it used.
func (f *engineFinder) removeLeftovers() error {
	program, err := os.ReadFile(f.memo)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		_, err = container.Open(string(program), f.owner)
	}
	return err
}
