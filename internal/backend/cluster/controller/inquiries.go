package controller

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// askedAtOnce bounds the questions about starts, and apart from those the ones about ends, so that neither crowds the other out.
	askedAtOnce = 4
	askFor      = 10 * time.Second
	// endTries is how often the cause of an end is asked for before it is done without.
	endTries = 3
)

// inquiries ask what the status of a pod that is slow to start, or has failed, does not show. They run beside the passes,
// since a kubelet may be slow to answer.
type inquiries struct {
	starts, ends errgroup.Group
	// answered asks for a pass.
	answered func()

	mu  sync.Mutex // guards both maps and what they hold
	pod map[types.UID]*inquiry
	// lastWords are by SharePod, until its status has them.
	lastWords map[types.UID]*v1.LastWords
}

// inquiry is about one pod.
type inquiry struct {
	kubeobject.Findings
	began, due time.Time
	asking     bool
	// end is the ID of the last container that was seen to have ended, and tries counts the questions about it.
	end   string
	tries int
}

// question adds to a copy of the findings.
type question func(context.Context, *kubeobject.Findings) error

func newInquiries() *inquiries {
	in := &inquiries{answered: func() {}, pod: map[types.UID]*inquiry{}, lastWords: map[types.UID]*v1.LastWords{}}
	in.starts.SetLimit(askedAtOnce)
	in.ends.SetLimit(askedAtOnce)
	return in
}

func (in *inquiries) wait() {
	_ = in.starts.Wait() // No question returns an error to its group.
	_ = in.ends.Wait()
}

// inquire gives what is known of a pod beyond its status, and asks what is due.
func (c *controller) inquire(ctx context.Context, o *observation, pod *corev1.Pod, f *kubeobject.Function) kubeobject.Findings {
	ended, loading := kubeobject.LastEnd(pod), kubeobject.Loading(pod)
	starting := loading || kubeobject.BeingCreated(pod)
	if f == nil || ended == nil && !starting || kubeobject.Simulated(pod) {
		return kubeobject.Findings{}
	}
	in := c.inquiries
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pod[pod.UID] == nil {
		in.pod[pod.UID] = &inquiry{began: o.Now, due: o.Now.Add(failure.NextLook(0))}
	}
	q := in.pod[pod.UID]
	if o.inquired[pod.UID] = true; ended != nil && ended.ContainerID != q.end && !q.asking {
		q.end, q.tries, q.began, q.due, q.NeverReady = ended.ContainerID, 0, o.Now, o.Now, kubeobject.NeverReady(pod, f.StartTimeout)
	}
	unexplained := q.Ended != q.end && !kubeobject.Leaving(pod)
	if starting || unexplained {
		c.passAgainIn(max(q.due.Sub(o.Now), time.Second))
	}
	switch {
	case q.asking || o.Now.Before(q.due):
	case unexplained:
		c.ask(ctx, &in.ends, q, func(ctx context.Context, found *kubeobject.Findings) error { return c.askWhyEnded(ctx, pod, f, found) })
	case kubeobject.BeingCreated(pod):
		c.ask(ctx, &in.starts, q, func(ctx context.Context, found *kubeobject.Findings) error { return c.askWhyStalled(ctx, pod, found) })
	case loading:
		hasAgent := o.gpuNodes[pod.Spec.NodeName] != nil // It sees all of a pod's ports.
		c.ask(ctx, &in.starts, q, func(ctx context.Context, found *kubeobject.Findings) (err error) {
			if !hasAgent {
				err = tryPorts(ctx, pod, found)
			}
			if f.Ready.Path != "" {
				err = errors.Join(err, c.askWhatItAnswers(ctx, pod, found))
			}
			return err
		})
	}
	found := q.Findings
	found.Overdue = loading && f.Overdue(pod, o.Now)
	return found
}

// ask is called with the lock held. Where too many are under way, a later pass asks.
func (c *controller) ask(ctx context.Context, group *errgroup.Group, q *inquiry, ask question) {
	in, found := c.inquiries, q.Findings
	q.asking = group.TryGo(func() error {
		asking, cancel := context.WithTimeout(ctx, askFor)
		defer cancel()
		if err := client.IgnoreNotFound(ask(asking, &found)); err != nil && ctx.Err() == nil {
			c.Log.Warn("asking why a pod is not ready", "error", err)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		if q.tries++; q.tries >= endTries {
			found.Ended = q.end
		}
		q.Findings, q.asking, q.due = found, false, time.Now().Add(failure.NextLook(time.Since(q.began)))
		in.answered()
		return nil
	})
}

// keepLastWords takes them unless the SharePod's are later, as a new leader asks about old ends too.
func (in *inquiries) keepLastWords(owner types.UID, words *v1.LastWords) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if kubeobject.SaidLater(words, in.lastWords[owner]) {
		in.lastWords[owner] = words
	}
}

// settleInquiries forgets the pods that are no longer asked about and the last words that are stored, and gives a copy of the rest.
func (c *controller) settleInquiries(o *observation) map[types.UID]*v1.LastWords {
	in := c.inquiries
	in.mu.Lock()
	defer in.mu.Unlock()
	maps.DeleteFunc(in.pod, func(uid types.UID, _ *inquiry) bool { return !o.inquired[uid] })
	maps.DeleteFunc(in.lastWords, func(owner types.UID, words *v1.LastWords) bool {
		object := c.parsed[owner].Object
		return object == nil || !kubeobject.SaidLater(words, object.Status.LastWords)
	})
	return maps.Clone(in.lastWords)
}
