package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

var errNotMeasured = errors.New("its CPU use has not been measured yet")

// CPUMeter measures the functions that scale by their CPU use. A measurement may be slow, so each runs in the background,
// and a scale tick takes the latest that has ended.
type CPUMeter struct {
	// Measure gives the millicores that a function's ready replicas use together.
	Measure func(context.Context, function.Ref) (float64, error)
	// Every is the least time between two measurements of one function.
	Every time.Duration

	running  sync.WaitGroup
	mu       sync.Mutex // guards the map and its values
	readings map[function.Ref]*cpuReading
}

type cpuReading struct {
	use       autoscale.CPUUse
	began     time.Time
	measuring bool
}

// fill sets each function's CPUUse, starts the measurements that are due, and forgets all other functions.
func (m *CPUMeter) fill(ctx context.Context, now time.Time, functions []autoscale.Function) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.readings
	m.readings = map[function.Ref]*cpuReading{}
	for i := range functions {
		f := &functions[i]
		if f.Type != function.CPU {
			continue
		}
		reading := before[f.Ref]
		if reading == nil {
			reading = &cpuReading{use: autoscale.CPUUse{Err: errNotMeasured}}
		}
		m.readings[f.Ref] = reading
		f.CPUUse = reading.use
		if f.Ready > 0 && !reading.measuring && now.Sub(reading.began) >= m.Every {
			reading.measuring, reading.began = true, now
			ref := f.Ref
			m.running.Go(func() { m.measure(ctx, ref, reading) })
		}
	}
}

func (m *CPUMeter) measure(ctx context.Context, ref function.Ref, reading *cpuReading) {
	millicores, err := m.Measure(ctx, ref)
	m.mu.Lock()
	defer m.mu.Unlock()
	reading.use, reading.measuring = autoscale.CPUUse{Millicores: millicores, Err: err}, false
}

// wait returns once no measurement is under way.
func (m *CPUMeter) wait() { m.running.Wait() }
