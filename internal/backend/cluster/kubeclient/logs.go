package kubeclient

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// Logs reads pods' output from their kubelets.
type Logs struct {
	Pods typedcorev1.PodsGetter
	// Live reads Secrets from the API server, as they are not cached.
	Live client.Reader
}

// Read calls each for every log line of the function's own container. It redacts the values of the secrets that the
// container has as variables.
func (l Logs) Read(
	ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, each func(at time.Time, line string),
) error {
	var sink lines.Sink
	for _, name := range kubeobject.SecretsInEnv(pod) {
		var secret corev1.Secret
		if err := l.Live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &secret); err != nil {
			//nolint:errorlint // A wrapped NotFound would make callers think that the pod is missing.
			return fmt.Errorf("the secret %s cannot be read, and so cannot be kept out of them: %v", name, err)
		}
		for _, value := range secret.Data {
			sink.Secrets = append(sink.Secrets, string(value))
		}
	}
	options.Container, options.Timestamps = pod.Spec.Containers[0].Name, true
	stream, err := l.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()

	var at time.Time
	sink.OnLine = func(line string) {
		// The later pieces of a long line have no time of their own.
		stamp, text, _ := strings.Cut(line, " ")
		if parsed, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			at, line = parsed, text
		}
		// Text before any timestamp is the kubelet's own error message about a container that it no longer has.
		if !at.IsZero() {
			each(at, line)
		}
	}
	return sink.Read(stream)
}
