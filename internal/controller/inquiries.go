package controller

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/failure"
	"github.com/faas-slice/faas-slice/internal/listening"
	"github.com/faas-slice/faas-slice/internal/sharepod"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// A pod that is slow to start is first asked about after firstAsk, and then ever less often.
	firstAsk, longestBetweenAsks = 2 * time.Second, 15 * time.Second
	// askFor bounds the wait for a kubelet, which holds up the pass.
	askFor = 2 * time.Second
	// A SharePod's status keeps so many of a dead replica's lines, and of each so many characters.
	lastWordsKept, longestLastWord = 20, 400
)

// inquiry is what has been asked about a pod that is slow to start or has failed.
type inquiry struct {
	began, due time.Time
	sharepod.Findings
}

// inquire gives what is known of a pod beyond its status, and notes what is due to be asked.
func (c *controller) inquire(o *observation, pod *corev1.Pod, f *sharepod.Function) sharepod.Findings {
	q, known := c.inquiries[pod.UID]
	ended := sharepod.LastEnd(pod)
	starting := sharepod.BeingCreated(pod) || sharepod.Loading(pod)
	if f == nil || ended == nil && !starting || sharepod.Simulated(pod) {
		return q.Findings
	}
	if !known {
		q.began, q.due = o.Now, o.Now.Add(firstAsk)
	}
	ask := func(ask func(context.Context, *sharepod.Findings) error) {
		o.questions = append(o.questions, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, askFor)
			defer cancel()
			err := ask(ctx, &q.Findings)
			q.due = o.Now.Add(min(max(o.Now.Sub(q.began)/2, firstAsk), longestBetweenAsks))
			c.passAgainIn(time.Millisecond)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.inquiries[pod.UID] = q
			return client.IgnoreNotFound(err)
		})
	}
	switch {
	case ended != nil && ended.ContainerID != q.Ended && !sharepod.Leaving(pod):
		q.began = o.Now
		ask(func(ctx context.Context, found *sharepod.Findings) error { return c.askWhyEnded(ctx, pod, f, found) })
	case !starting:
	case o.Now.Before(q.due):
		c.passAgainIn(max(q.due.Sub(o.Now), time.Second))
	case sharepod.BeingCreated(pod):
		ask(func(ctx context.Context, found *sharepod.Findings) error { return c.askWhyStalled(ctx, pod, found) })
	case o.gpuNodes[pod.Spec.NodeName] == nil:
		// An agent sees all its ports. Without one, the usual ones are tried.
		ask(func(ctx context.Context, found *sharepod.Findings) error {
			address, err := netip.ParseAddr(pod.Status.PodIP)
			if open := listening.From(ctx, address, uint16(sharepod.PortOf(pod))); len(open) > 0 {
				found.Listening = open
			}
			return err
		})
	}
	o.inquiries[pod.UID] = q
	return q.Findings
}

// events gives a pod's, the newest first.
func (c *controller) events(ctx context.Context, pod *corev1.Pod) ([]corev1.Event, error) {
	var events corev1.EventList
	err := c.Live.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	slices.Reverse(events.Items) // Their names end in their first time, which is finer than LastTimestamp.
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return events.Items, err
}

func (c *controller) askWhyStalled(ctx context.Context, pod *corev1.Pod, found *sharepod.Findings) error {
	events, err := c.events(ctx, pod)
	if found.Stall, found.Pulling = "", false; len(events) > 0 {
		last := events[0]
		if found.Pulling = last.Reason == "Pulling"; last.Type == corev1.EventTypeWarning {
			found.Stall = last.Reason + ": " + last.Message
		}
	}
	return err
}

// askWhyEnded asks once. What cannot be had then is done without.
func (c *controller) askWhyEnded(ctx context.Context, pod *corev1.Pod, f *sharepod.Function, found *sharepod.Findings) error {
	ended := sharepod.LastEnd(pod)
	found.Ended, found.NeverReady = ended.ContainerID, sharepod.NeverReady(pod, f.StartTimeout)
	events, eventsErr := c.events(ctx, pod)
	found.Unhealthy = slices.ContainsFunc(events, func(e corev1.Event) bool {
		return e.Reason == "Killing" && strings.Contains(e.Message, "liveness probe") && !e.LastTimestamp.Before(&ended.StartedAt)
	})

	var printed []string
	words := &v1.LastWords{Replica: pod.Name}
	read := func(previous bool) error {
		options := corev1.PodLogOptions{TailLines: new(int64(failure.LastLines)), Previous: previous}
		return c.Logs.Read(ctx, pod, options, func(at time.Time, line string) {
			// The kubelet may have started the next one since its last report.
			if at.Before(ended.FinishedAt.Add(time.Second)) {
				printed = append(printed, line)
				words.Lines = append(words.Lines, v1.LogLine{Time: at.Format(time.RFC3339Nano), Text: strings.ToValidUTF8(fmt.Sprintf("%.*s", longestLastWord, line), "?")})
			}
		})
	}
	restarted := sharepod.MainContainer(pod).State.Running != nil
	err := read(restarted)
	if len(printed) == 0 {
		_ = read(!restarted) // There may be no such container.
	}
	if found.Lines = failure.Telling(printed); len(printed) > 0 {
		words.Lines = slices.Clone(words.Lines[max(len(words.Lines)-lastWordsKept, 0):])
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lastWords[sharepod.OwnerOf(pod)] = words
	}
	return errors.Join(eventsErr, err)
}
