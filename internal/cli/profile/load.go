package profile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	maxCallers = 64
	// minWorthwhileGain is the factor by which more concurrent callers must raise the throughput to count as better.
	minWorthwhileGain = 1.1
	// minCallsPerCaller is how many calls each caller makes even if that takes longer than the measuring window.
	minCallsPerCaller = 3
)

// Call is the HTTP request that is sent repeatedly to load the function.
type Call struct {
	Method string
	// Target is the path and query below the function's URL. It starts with a slash.
	Target string
	Header http.Header
	Body   []byte
	// client is set by measureLoads.
	client *http.Client
}

// newLoadClient returns a client that keeps a connection open for each concurrent caller. It has no timeout, because the
// provider limits how long a call may take.
func newLoadClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxCallers, DisableCompression: true, TLSClientConfig: config,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// measureLoads warms a replica up, and then measures it with 1, 2, 4 and more concurrent callers, until the throughput
// stops growing or the function's concurrency limit is reached.
func (r *run) measureLoads(
	ctx context.Context, call Call, url string, reportProgress progressFunc,
) ([]v1.MeasuredLoad, error) {
	call.client = newLoadClient(r.provider.TLS)
	defer call.client.CloseIdleConnections()
	reportProgress(0.2, "warming up")
	if _, err := call.load(ctx, url, 1, r.Window/3); err != nil {
		return nil, err
	}
	callerLimit := min(cmp.Or(r.function.MaxInflight, maxCallers), maxCallers)
	best := 0.0
	var loads []v1.MeasuredLoad
	for callers := 1; ; callers = min(2*callers, callerLimit) {
		reportProgress(0.3+0.08*float64(len(loads)), fmt.Sprintf("%d at once", callers))
		load, err := call.load(ctx, url, callers, r.Window)
		loads = append(loads, load)
		if err != nil || callers == callerLimit || load.CallsPerSecond < minWorthwhileGain*best {
			return loads, err
		}
		best = load.CallsPerSecond
	}
}

// load keeps that many concurrent callers busy for the window, and measures throughput and latency. Calls in flight at
// the end of the window are allowed to finish. The first failed call ends the measurement.
func (c Call) load(ctx context.Context, url string, callers int, window time.Duration) (v1.MeasuredLoad, error) {
	group, ctx := errgroup.WithContext(ctx)
	timesByCaller := make([][]time.Duration, callers)
	began := time.Now()
	for i := range callers {
		group.Go(func() error {
			for len(timesByCaller[i]) < minCallsPerCaller || time.Since(began) < window {
				sent := time.Now()
				if err := c.send(ctx, url); err != nil {
					return err
				}
				timesByCaller[i] = append(timesByCaller[i], time.Since(sent))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return v1.MeasuredLoad{}, err
	}
	elapsed := time.Since(began)
	times := slices.Concat(timesByCaller...)
	slices.Sort(times)
	// percentile uses the nearest-rank method, so the result is the time of a real call.
	percentile := func(percent int) float64 {
		return times[(len(times)*percent+99)/100-1].Round(time.Microsecond).Seconds()
	}
	return v1.MeasuredLoad{
		Callers:        int32(callers),
		CallsPerSecond: math.Ceil(1e4*float64(len(times))/elapsed.Seconds()) / 1e4,
		P50Seconds:     percentile(50),
		P99Seconds:     percentile(99),
	}, nil
}

func (c Call) send(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, c.Method, url+c.Target, bytes.NewReader(c.Body))
	if err != nil {
		return err
	}
	request.Header = c.Header
	response, err := c.client.Do(request)
	if err != nil {
		return fmt.Errorf("a call got no answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		const shown = 500
		// If the body cannot be read, the status alone is enough for the message.
		start, _ := io.ReadAll(io.LimitReader(response.Body, shown))
		return fmt.Errorf("the function answered %s: %q", response.Status, bytes.TrimSpace(start))
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return fmt.Errorf("a reply broke off: %w", err)
	}
	return nil
}
