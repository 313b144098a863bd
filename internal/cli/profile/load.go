package profile

import (
	"bytes"
	"cmp"
	"context"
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
	mostCallers = 64
	// Twice the callers are tried for as long as the last doubling gave this much more.
	worthwhile = 1.1
	// fewestCalls is how many each caller makes, however long they take.
	fewestCalls = 3
)

// Call is the request that is sent again and again.
type Call struct {
	// Target is the path and query below the function, and starts with a slash.
	Method, Target string
	Header         http.Header
	Body           []byte
}

// caller keeps a connection for each of the callers. The provider bounds how long a call may take.
var caller = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: mostCallers, DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// climb warms a replica up, and then doubles the callers until it has nothing more to give.
func (r *run) climb(ctx context.Context, url string, say func(part float64, doing string)) (loads []v1.MeasuredLoad, err error) {
	say(0.2, "warming up")
	if _, err := r.Call.load(ctx, url, 1, r.Window/3); err != nil {
		return nil, err
	}
	most, best := min(cmp.Or(r.function.MaxInflight, mostCallers), mostCallers), 0.0
	for callers := 1; ; callers = min(2*callers, most) {
		say(0.3+0.08*float64(len(loads)), fmt.Sprintf("%d at once", callers))
		load, err := r.Call.load(ctx, url, callers, r.Window)
		if loads = append(loads, load); err != nil || callers == most || load.CallsPerSecond < worthwhile*best {
			return loads, err
		}
		best = load.CallsPerSecond
	}
}

// load keeps that many calls under way, cuts none short, and stops at the first that fails.
func (c Call) load(ctx context.Context, url string, callers int, window time.Duration) (v1.MeasuredLoad, error) {
	group, ctx := errgroup.WithContext(ctx)
	each, began := make([][]time.Duration, callers), time.Now()
	for i := range callers {
		group.Go(func() error {
			for len(each[i]) < fewestCalls || time.Since(began) < window {
				sent := time.Now()
				if err := c.send(ctx, url); err != nil {
					return err
				}
				each[i] = append(each[i], time.Since(sent))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return v1.MeasuredLoad{}, err
	}
	elapsed, times := time.Since(began), slices.Concat(each...)
	slices.Sort(times)
	// By nearest rank, so it is a time that a call really had.
	percentile := func(percent int) float64 {
		return times[(len(times)*percent+99)/100-1].Round(time.Microsecond).Seconds()
	}
	return v1.MeasuredLoad{
		Callers: int32(callers), CallsPerSecond: math.Ceil(1e4*float64(len(times))/elapsed.Seconds()) / 1e4, P50Seconds: percentile(50), P99Seconds: percentile(99),
	}, nil
}

func (c Call) send(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, c.Method, url+c.Target, bytes.NewReader(c.Body))
	if err != nil {
		return err
	}
	request.Header = c.Header
	response, err := caller.Do(request)
	if err != nil {
		return fmt.Errorf("a call got no answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		const shown = 500
		start, _ := io.ReadAll(io.LimitReader(response.Body, shown)) // Its status says enough.
		return fmt.Errorf("the function answered %s: %q", response.Status, bytes.TrimSpace(start))
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return fmt.Errorf("a reply broke off: %w", err)
	}
	return nil
}
