package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

var probeClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// prober asks one instance.
type prober struct {
	address string
	// container is nil for a host process. Its engine holds the port, and may take a connection that nothing serves yet.
	container *container.Container
	// hidden says that the container's sockets cannot be seen.
	hidden bool
	// sockets looks at the instance.
	sockets func() failure.Sockets
}

// awaitReady returns once the probe passes. Now and then it tells what it sees.
func (p prober) awaitReady(ctx context.Context, f *function.Function, tell func(failure.Sockets)) error {
	probe, start, nextLook := f.Ready, time.Now(), failure.NextLook(0)
	for wait := probe.InitialDelay; pause.For(ctx, wait); {
		err := p.ask(ctx, probe)
		if err == nil {
			return nil
		}
		look := func() failure.Sockets {
			sockets := p.sockets()
			if refusal, answered := errors.AsType[statusError](err); answered {
				sockets.Answer = refusal.status
			}
			return sockets
		}
		waited := time.Since(start)
		if waited > f.StartTimeout {
			return failure.NeverReady(f, look())
		} else if waited > nextLook {
			tell(look())
			nextLook = waited + failure.NextLook(waited)
		}
		// Unless a period is asked for, the wait adds little to a start, and a slow start is not polled hard.
		// A server logs each request for a path, so those come less often.
		shortest := 5 * time.Millisecond
		if probe.Path != "" {
			shortest = 100 * time.Millisecond
		}
		wait = cmp.Or(probe.Period, min(max(waited/50, shortest), 500*time.Millisecond))
	}
	return context.Cause(ctx)
}

// watchHealth returns when the probe has failed too often in a row, or the context ends.
func (p prober) watchHealth(ctx context.Context, f *function.Function) error {
	probe := *f.Health
	for wait, failures := probe.InitialDelay, 0; pause.For(ctx, wait); wait = probe.Period {
		err := p.ask(ctx, probe)
		if failures++; err == nil {
			failures = 0
		} else if failures >= probe.Failures {
			return failure.Unhealthy(f, err.Error())
		}
	}
	return context.Cause(ctx)
}

func (p prober) ask(ctx context.Context, probe function.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout)
	defer cancel()
	switch {
	case probe.Path == "" && p.hidden:
		return p.greet(ctx)
	case probe.Path == "":
		return p.connect(ctx)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+probe.Path, nil)
	if err != nil {
		return err
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return statusError{path: probe.Path, status: response.StatusCode}
	}
	return nil
}

type statusError struct {
	path   string
	status int
}

func (e statusError) Error() string { return fmt.Sprint(e.path, " answered ", e.status) }

// greet tells a server from its engine's forwarder without seeing its sockets. "OPTIONS *" is HTTP's request that
// asks for no resource, and any status in reply shows that a server is there.
func (p prober) greet(ctx context.Context) error {
	request := &http.Request{Method: http.MethodOptions, URL: &url.URL{Scheme: "http", Host: p.address, Opaque: "*"}}
	response, err := probeClient.Do(request.WithContext(ctx))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (p prober) connect(ctx context.Context) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if p.container == nil {
		return nil
	}
	// A forwarder that finds the container's port closed closes ours. A server waits for the request.
	_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the container closed the connection")
	}
	// Either engine may keep the port open, and silent, while it cannot reach the server.
	if !p.sockets().OpenToOutside() {
		return errors.New("nothing in the container listens beyond loopback")
	}
	// Docker's forwarder starts before the container's network does. If the kernel's ARP requests for the container
	// went unanswered meanwhile, it fails all connections for up to a second more, although the server listens.
	if !p.container.Connected() {
		return errors.New("the connection has not arrived in the container")
	}
	return nil
}
