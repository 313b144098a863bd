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
	Live client.Reader
}

// Read gives each line of the function's own container, without the secrets that it has as variables.
func (l Logs) Read(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, each func(at time.Time, line string)) error {
	var sink lines.Sink
	for _, name := range kubeobject.SecretsInEnv(pod) {
		var secret corev1.Secret
		if err := l.Live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &secret); err != nil {
			return fmt.Errorf("the secret %s cannot be read, and so cannot be kept out of them: %v", name, err) //nolint:errorlint // It is not the pod that is missing.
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
		// What comes with no time at all is the kubelet's excuse for a container that it no longer has.
		if !at.IsZero() {
			each(at, line)
		}
	}
	return sink.Read(stream)
}
