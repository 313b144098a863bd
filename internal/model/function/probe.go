package function

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	prefixReady  = "com.openfaas.ready.http."
	prefixHealth = "com.openfaas.health.http."
)

// Probe is a question that is put to a replica again and again.
type Probe struct {
	// Path must answer with no error status, as for the kubelet. Where it is empty, an open port is enough.
	Path string
	// Period is 0 for as often as the back end can.
	InitialDelay, Period, Timeout time.Duration
	// Failures in a row restart the replica. It is 0 for the ready probe, which has the start timeout.
	Failures int
}

func (f *Function) readProbes() error {
	annotations := *f.Deployment.Annotations
	f.Ready = Probe{Timeout: 5 * time.Second}
	err := cmp.Or(readPath(f.Deployment.EnvVars, "ready_path", &f.Ready.Path), f.Ready.read(annotations, prefixReady))

	// Only a function that asks for a health probe gets one, since not every server has the watchdog's path.
	for key := range annotations {
		if strings.HasPrefix(key, prefixHealth) {
			health := &Probe{Path: "/_/health", Period: 2 * time.Second, Timeout: time.Second}
			err = cmp.Or(err, health.read(annotations, prefixHealth), readCount(annotations, prefixHealth+"failureThreshold", &health.Failures))
			f.Health, health.Failures = health, cmp.Or(health.Failures, 3)
			break
		}
	}
	return err
}

func (p *Probe) read(annotations map[string]string, prefix string) error {
	return cmp.Or(
		readPath(annotations, prefix+"path", &p.Path),
		readDuration(annotations, prefix+"initialDelaySeconds", &p.InitialDelay),
		readDuration(annotations, prefix+"periodSeconds", &p.Period),
		readDuration(annotations, prefix+"timeoutSeconds", &p.Timeout),
	)
}

func isProbeKey(key string) bool {
	setting := strings.TrimPrefix(strings.TrimPrefix(key, prefixReady), prefixHealth)
	return slices.Contains([]string{"path", "initialDelaySeconds", "periodSeconds", "timeoutSeconds", "failureThreshold"}, setting)
}
