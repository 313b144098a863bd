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
	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

var probeClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// prober runs the readiness and health probes of one instance.
type prober struct {
	address string
	// container is nil for a host process. A container's published port belongs to the engine's port forwarder, which
	// may accept a connection before anything in the container listens.
	container *container.Container
	// hidden says that the provider cannot see the container's processes, and so cannot list their sockets.
	hidden bool
	// sockets lists the addresses on which the instance listens now.
	sockets func() failure.Sockets
}

// awaitReady returns nil once the readiness probe passes, or an error after the function's start timeout. While it
// waits, it now and then calls reportProgress with the instance's sockets and the probe's last HTTP status.
func (p prober) awaitReady(ctx context.Context, f *function.Function, start time.Time, reportProgress func(failure.Sockets)) error {
	probe := f.Ready
	nextReport := failure.NextDiagnosisDelay(0)
	for wait := probe.InitialDelay - time.Since(start); pause.For(ctx, wait); {
		err := p.probeOnce(ctx, probe)
		if err == nil {
			return nil
		}
		observe := func() failure.Sockets {
			sockets := p.sockets()
			if refusal, answered := errors.AsType[statusError](err); answered {
				sockets.ReadyStatus = refusal.status
			}
			return sockets
		}
		waited := time.Since(start)
		if waited > f.StartTimeout && !openfiles.Exhausted(err) {
			return failure.NeverReady(f, observe())
		} else if waited > nextReport {
			reportProgress(observe())
			nextReport = waited + failure.NextDiagnosisDelay(waited)
		}
		// Unless the user set a period, the interval is a small fraction of the time waited so far. It so adds little
		// to a fast start, and does not poll a slow start hard. HTTP probes come less often, because a server logs each
		// of them.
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
		err := p.probeOnce(ctx, probe)
		if err == nil {
			failures = 0
			continue
		}
		if openfiles.Exhausted(err) {
			continue // The probe was never sent, so it shows nothing about the replica.
		}
		failures++
		if failures >= probe.Failures {
			return failure.Unhealthy(f, err.Error())
		}
	}
	return context.Cause(ctx)
}

// probeOnce makes an HTTP request if the probe has a path, and otherwise checks that a server listens.
func (p prober) probeOnce(ctx context.Context, probe function.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout)
	defer cancel()
	switch {
	case probe.Path == "" && p.hidden:
		return p.sendOptions(ctx)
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

// statusError is the failure of an HTTP probe that was answered with an error status.
type statusError struct {
	path   string
	status int
}

func (e statusError) Error() string { return fmt.Sprint(e.path, " answered ", e.status) }

// sendOptions checks that a server, and not just the engine's port forwarder, is behind the port. It is for containers
// whose sockets cannot be seen. "OPTIONS *" is the HTTP request that asks for no resource, and any status in reply
// shows that a server is there.
func (p prober) sendOptions(ctx context.Context) error {
	request := &http.Request{Method: http.MethodOptions, URL: &url.URL{Scheme: "http", Host: p.address, Opaque: "*"}}
	response, err := probeClient.Do(request.WithContext(ctx))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// connect checks over TCP that a server listens on the instance's port.
func (p prober) connect(ctx context.Context) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if p.container == nil {
		return nil
	}
	// A port forwarder closes the connection if the container's port is closed, whereas a server waits for a request.
	// Setting the deadline fails only on a closed connection, which the read then reports.
	_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the container closed the connection")
	}
	// Both Docker and Podman may keep the connection open and silent while they cannot reach the server.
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
