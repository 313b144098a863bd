package controller

import (
	"context"
	"maps"
	"reflect"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

type hpa = autoscalingv2.HorizontalPodAutoscaler

// refusedHPA is an HPA that the API server would not take. It is not offered again for a while.
type refusedHPA struct {
	wanted *hpa
	reason string
	until  time.Time
}

func (o *observation) indexHPAs(items []hpa) {
	o.hpas, o.scaledBy = map[function.Ref]*hpa{}, kubeobject.ScaledBy(items)
	for i := range items {
		o.hpas[function.Ref{Name: items[i].Name, Namespace: items[i].Namespace}] = &items[i]
	}
}

// keepHPA adds the write that a function's HPA needs, if any, to the observation, and gives notes for the status.
func (c *controller) keepHPA(o *observation, f *kubeobject.Function) (notes []string) {
	found := o.hpas[f.Ref]
	if name := o.scaledBy[f.Ref]; name != "" {
		notes = append(notes, "scaled by the HPA "+name)
	}
	if f.HPA == nil {
		if found != nil && metav1.IsControlledBy(found, f.Object) {
			o.hpaWrites = append(o.hpaWrites, func(ctx context.Context) error {
				return ignoreReplaced(c.Client.Delete(ctx, found.DeepCopy(), client.Preconditions{UID: &found.UID}))
			})
		}
		return notes
	}

	wanted := f.NewHPA(c.Instance)
	if refused, known := c.refusedHPAs[f.Ref]; known && reflect.DeepEqual(refused.wanted, wanted) {
		notes = append(notes, "the cluster refuses its HPA: "+refused.reason)
		if left := refused.until.Sub(o.Now); left > 0 {
			c.passAgainIn(left)
			return notes
		}
	}
	write := func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(c.Client.Create(ctx, wanted.DeepCopy()))
	}
	if found != nil {
		next, err := kubeobject.AdoptHPA(found, wanted)
		if err != nil {
			return append(notes, err.Error())
		} else if next == nil {
			return notes
		}
		write = func(ctx context.Context) error { return ignoreReplaced(c.Client.Update(ctx, next)) }
	}
	o.hpaWrites = append(o.hpaWrites, func(ctx context.Context) error { return c.noteRefusal(f.Ref, wanted, write(ctx), o.Now) })
	return notes
}

func (c *controller) noteRefusal(ref function.Ref, wanted *hpa, err error, now time.Time) error {
	c.passAgainIn(retryEvery)
	c.mu.Lock()
	defer c.mu.Unlock()
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		c.refusedHPAs[ref] = refusedHPA{wanted: wanted, reason: err.Error(), until: now.Add(time.Minute)}
		return nil
	}
	delete(c.refusedHPAs, ref)
	return err
}

func (c *controller) forgetRefusedHPAs(o *observation) {
	maps.DeleteFunc(c.refusedHPAs, func(ref function.Ref, _ refusedHPA) bool { return o.functions[ref].Wanted == nil })
}
