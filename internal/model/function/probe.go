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

// Probe is a periodic check of a replica, like a Kubernetes readiness or liveness probe.
type Probe struct {
	// Path is the HTTP path that must answer without an error status, as for the kubelet. If it is empty, an open port
	// is enough.
	Path         string
	InitialDelay time.Duration
	// Period is the time between two checks. Zero means as often as the back end can.
	Period  time.Duration
	Timeout time.Duration
	// Failures is how many failed checks in a row restart the replica. It is 0 for the readiness probe, which is
	// limited by the start timeout.
	Failures int
}

func (f *Function) readProbes() error {
	annotations := *f.Deployment.Annotations
	f.Ready = Probe{Timeout: 5 * time.Second}
	err := cmp.Or(readPath(f.Deployment.EnvVars, "ready_path", &f.Ready.Path), f.Ready.read(annotations, prefixReady))

	// Only a function that asks for a health probe gets one, since not every server has the OpenFaaS watchdog's
	// /_/health.
	for key := range annotations {
		if strings.HasPrefix(key, prefixHealth) {
			health := &Probe{Path: "/_/health", Period: 2 * time.Second, Timeout: time.Second}
			err = cmp.Or(err, health.read(annotations, prefixHealth),
				readCount(annotations, prefixHealth+"failureThreshold", &health.Failures))
			health.Failures = cmp.Or(health.Failures, 3)
			f.Health = health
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
	known := []string{"path", "initialDelaySeconds", "periodSeconds", "timeoutSeconds", "failureThreshold"}
	return slices.Contains(known, setting)
}
