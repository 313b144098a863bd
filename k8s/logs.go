package k8s

import (
	"cmp"
	"context"
	"math"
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
	"github.com/faas-slice/faas-slice/internal/observe/logstore"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// followPollInterval is how often a query that follows the logs looks for new pods and restarted containers.
const followPollInterval = 100 * time.Millisecond

// Logs reads the output of a function's pods from their kubelets.
type Logs struct {
	Kubelets kubeclient.Logs
	Lookup   *FunctionLookup
	// Budget bounds the lines that all queries hold together. If it is nil, each query has the default budget.
	Budget *logstore.Budget
}

// logQuery is one client's request.
type logQuery struct {
	Logs
	logs.Request
	ref function.Ref
	// unsent has the lines that have been read from the kubelets, and that the client has yet to take.
	unsent *logstore.Buffer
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
		cursors: map[types.UID]*cursor{},
	}
	if l.Lookup.find(ctx, q.ref) == nil {
		return nil, q.ref.NotFound()
	}
	q.Budget = cmp.Or(q.Budget, logstore.NewBudget())
	q.unsent = q.Budget.NewBuffer(q.ref)
	out := make(chan logs.Message)
	go func() {
		defer close(out)
		q.readBacklog(ctx)
		messages := q.unsent.Drain(ctx)
		go func() {
			defer q.unsent.Close()
			if q.Follow {
				q.follow(ctx)
			}
		}()
		for message := range messages {
			select {
			case out <- message:
			case <-ctx.Done():
			}
		}
	}()
	return out, nil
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

// readBacklog puts the last lines of all pods together into q.unsent, in order of time. If one pod cannot be read, a line
// says so, and the other pods' lines are still there.
func (q *logQuery) readBacklog(ctx context.Context) {
	stored, tail := q.storedFailureOutput(ctx), lines.Tail(q.Tail)
	for _, pod := range q.pods(ctx) {
		read := q.Budget.NewBuffer(q.ref)
		q.readPodBacklog(ctx, &pod, tail, func(m logs.Message) {
			// A line that the kubelet still has replaces the copy of that line from the SharePod's status.
			stored = slices.DeleteFunc(stored, func(copied logs.Message) bool {
				return copied.Instance == pod.Name && !copied.Timestamp.Before(m.Timestamp)
			})
			read.Add(m.Instance, m.Timestamp, m.Text, tail)
		})
		q.unsent.Merge(read, tail)
	}
	rest := q.Budget.NewBuffer(q.ref)
	for _, m := range stored {
		rest.Add(m.Instance, m.Timestamp, m.Text, tail)
	}
	q.unsent.Merge(rest, tail)
}

// readPodBacklog calls keep for the last lines of a pod's previous and present container.
func (q *logQuery) readPodBacklog(ctx context.Context, pod *corev1.Pod, tail int, keep func(logs.Message)) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	c := &cursor{}
	q.cursors[pod.UID] = c
	if kubeobject.MainContainer(pod).RestartCount > 0 {
		// An error is expected here, as the kubelet may have removed the previous container.
		_ = q.read(ctx, pod, c, corev1.PodLogOptions{TailLines: new(int64(tail)), Previous: true}, keep)
	}
	err := q.read(ctx, pod, c, corev1.PodLogOptions{TailLines: new(int64(tail))}, keep)
	if client.IgnoreNotFound(err) != nil {
		keep(q.message(pod.Name, time.Now().UTC(), "faas-slice could not read all of this replica's lines: "+err.Error()))
	}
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
	err := q.read(ctx, pod, c, corev1.PodLogOptions{Follow: true}, func(m logs.Message) {
		// The stream is read at its own pace. Held up, it would fill a buffer of its own that no budget counts.
		q.unsent.Add(m.Instance, m.Timestamp, m.Text, math.MaxInt)
	})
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
