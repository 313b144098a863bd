package k8s

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/openfaas/faas-provider/logs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// followPollInterval is how often a query that follows the logs looks for new pods and restarted containers.
const followPollInterval = 100 * time.Millisecond

// Logs reads the output of a function's pods from their kubelets.
type Logs struct {
	Kubelets kubeclient.Logs
	Lookup   *FunctionLookup
}

// logQuery is one client's request.
type logQuery struct {
	Logs
	logs.Request
	ref function.Ref
	out chan logs.Message
	// cursors has an entry for each pod that has been read.
	cursors map[types.UID]*cursor
}

// cursor is how far one pod has been read.
type cursor struct {
	// last is the timestamp of the last line that was read.
	last time.Time
	// reading is locked while a goroutine follows the pod, and guards last and finished.
	reading sync.Mutex
	// finished is the ID of a container that has been read to its end.
	finished string
}

// Query sends a function's existing log lines. If the request follows the logs, Query then sends new lines too,
// including those of pods that start later.
func (l Logs) Query(ctx context.Context, request logs.Request) (<-chan logs.Message, error) {
	q := &logQuery{
		Logs: l, Request: request, ref: function.Ref{Name: request.Name, Namespace: request.Namespace},
		out: make(chan logs.Message), cursors: map[types.UID]*cursor{},
	}
	if l.Lookup.find(ctx, q.ref) == nil {
		return nil, q.ref.NotFound()
	}
	go func() {
		defer close(q.out)
		for _, message := range q.backlog(ctx) {
			q.send(ctx, message)
		}
		if q.Follow {
			q.follow(ctx)
		}
	}()
	return q.out, nil
}

func (q *logQuery) send(ctx context.Context, message logs.Message) {
	select {
	case q.out <- message:
	case <-ctx.Done():
	}
}

// pods lists the function's pods whose container has run.
func (q *logQuery) pods(ctx context.Context) []corev1.Pod {
	var list corev1.PodList
	// The cache fails only once it has stopped.
	_ = q.Lookup.namespaces.Client.List(ctx, &list, client.InNamespace(q.Namespace),
		client.MatchingLabels{function.LabelName: q.Name})
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return q.Instance != "" && q.Instance != pod.Name || kubeobject.MainContainer(&pod).ContainerID == ""
	})
}

// backlog returns the last lines of all pods together, in order of time. If one pod cannot be read, a line says so, and
// the other pods' lines are still returned.
func (q *logQuery) backlog(ctx context.Context) []logs.Message {
	all, tail := q.storedFailureOutput(ctx), lines.Tail(q.Tail)
	for _, pod := range q.pods(ctx) {
		c, keep := &cursor{}, func(m logs.Message) { all = append(all, m) }
		q.cursors[pod.UID] = c
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		stored := len(all)
		if kubeobject.MainContainer(&pod).RestartCount > 0 {
			// An error is expected here, as the kubelet may have removed the previous container.
			_ = q.read(ctx, &pod, c, corev1.PodLogOptions{TailLines: new(int64(tail)), Previous: true}, keep)
		}
		err := q.read(ctx, &pod, c, corev1.PodLogOptions{TailLines: new(int64(tail))}, keep)
		if client.IgnoreNotFound(err) != nil {
			keep(q.message(pod.Name, time.Now().UTC(), "faas-slice could not read all of this replica's lines: "+err.Error()))
		}
		cancel()
		// A line that the kubelet still has replaces the copy of that line from the SharePod's status.
		if read := slices.Clone(all[stored:]); len(read) > 0 {
			all = append(slices.DeleteFunc(all[:stored], func(m logs.Message) bool {
				return m.Instance == pod.Name && !m.Timestamp.Before(read[0].Timestamp)
			}), read...)
		}
		slices.SortStableFunc(all, func(a, b logs.Message) int { return a.Timestamp.Compare(b.Timestamp) })
		all = all[max(len(all)-tail, 0):]
	}
	return all[max(len(all)-tail, 0):]
}

// storedFailureOutput returns the lines that the SharePod's status keeps from the replica that failed last, whose pod
// may be gone.
func (q *logQuery) storedFailureOutput(ctx context.Context) (messages []logs.Message) {
	object := q.Lookup.find(ctx, q.ref)
	if object == nil || object.Status.LastWords == nil {
		return nil
	}
	words := object.Status.LastWords
	for _, line := range words.Lines {
		at := kubeobject.TimeOf(line)
		if (q.Instance == "" || q.Instance == words.Replica) && (q.Since == nil || !at.Before(*q.Since)) {
			messages = append(messages, q.message(words.Replica, at, line.Text))
		}
	}
	return messages
}

// follow streams each pod's new lines. It returns when the context ends, or when the function is gone and its pods have
// been read to their end.
func (q *logQuery) follow(ctx context.Context) {
	var readers sync.WaitGroup
	defer readers.Wait()
	for ticker := time.NewTicker(followPollInterval); q.Lookup.find(ctx, q.ref) != nil; {
		cursors := map[types.UID]*cursor{}
		for _, pod := range q.pods(ctx) {
			c := q.cursors[pod.UID]
			if c == nil {
				c = &cursor{}
			}
			cursors[pod.UID] = c
			if c.reading.TryLock() {
				readers.Go(func() {
					defer c.reading.Unlock()
					q.followContainer(ctx, &pod, c)
				})
			}
		}
		q.cursors = cursors
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (q *logQuery) followContainer(ctx context.Context, pod *corev1.Pod, c *cursor) {
	container := kubeobject.MainContainer(pod)
	if container.ContainerID == c.finished {
		return
	}
	err := q.read(ctx, pod, c, corev1.PodLogOptions{Follow: true}, func(m logs.Message) { q.send(ctx, m) })
	if err == nil && container.State.Running == nil {
		c.finished = container.ContainerID
		return
	}
	// The stream broke, or the container has just ended and the cache does not show that yet.
	pause.For(ctx, 5*followPollInterval)
}

// read calls each for every line of the pod after the cursor, and advances the cursor.
func (q *logQuery) read(
	ctx context.Context, pod *corev1.Pod, c *cursor, options corev1.PodLogOptions, each func(logs.Message),
) error {
	after := c.last
	if after.IsZero() && q.Since != nil {
		after = q.Since.Add(-time.Nanosecond)
	}
	if !after.IsZero() {
		options.SinceTime = &metav1.Time{Time: after} // The kubelet takes whole seconds.
	}
	return q.Kubelets.Read(ctx, pod, options, func(at time.Time, line string) {
		if at.After(after) {
			c.last = at
			each(q.message(pod.Name, at, line))
		}
	})
}

func (q *logQuery) message(replica string, at time.Time, text string) logs.Message {
	return logs.Message{Name: q.Name, Namespace: q.Namespace, Instance: replica, Timestamp: at, Text: text}
}
