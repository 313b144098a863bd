package controller

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// repeatAfter is how soon a write that got no clear answer is sent again.
const repeatAfter = time.Second

// createBacklog counts one pass's pod creates that the writer has not begun yet. A SharePod's status is
// not written while it would count such pods. The events of the pods that are created lead to a later pass, which
// writes it.
type createBacklog struct {
	mu         sync.Mutex // guards byFunction
	byFunction map[function.Ref]int
}

func newCreateBacklog(starts []fleet.Start) *createBacklog {
	b := &createBacklog{byFunction: map[function.Ref]int{}}
	for i := range starts {
		b.byFunction[starts[i].Function]++
	}
	return b
}

// begun records that one of a function's creates has left the backlog.
func (b *createBacklog) begun(ref function.Ref) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byFunction[ref]--
	if b.byFunction[ref] == 0 {
		delete(b.byFunction, ref)
	}
}

func (b *createBacklog) has(ref function.Ref) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byFunction[ref] > 0
}

// createWrites create the pods that the pass has decided on.
func (c *controller) createWrites(o *observation, d *control.Decision, backlog *createBacklog) []control.Write {
	if len(d.Start) == 0 {
		return nil
	}
	functions := make(map[function.Ref]*control.Function, len(d.Functions))
	for i := range d.Functions {
		functions[d.Functions[i].Ref] = &d.Functions[i]
	}
	writes := make([]control.Write, len(d.Start))
	for i := range d.Start {
		start := &d.Start[i]
		volumes := functions[start.Function].Version(start.Revision).SingleNodeVolumes
		create := &podCreate{
			controller: c, passClock: o.passClock, sharePod: o.functions[start.Function], start: *start,
			backlog: backlog,
			key:     types.NamespacedName{Namespace: start.Function.Namespace, Name: start.Name},
			version: o.functions[start.Function].Of(start.Revision),
			deps:    kubeobject.PodDependencies{SingleNodeVolumes: volumes},
		}
		writes[i] = control.Write{Kind: "create_pod", Key: create.key, Owner: start.Function, Begin: create.begin, Do: create.do}
	}
	return writes
}

// podCreate is the creation of one pod. Its booking counts from before the request is sent, and stops counting only if
// the API server says clearly that it made no pod.
type podCreate struct {
	*controller
	passClock
	sharePod kubeobject.Versions
	backlog  *createBacklog
	start    fleet.Start
	key      types.NamespacedName
	version  *kubeobject.Function
	deps     kubeobject.PodDependencies
}

// begin puts a placeholder for the pod where the next passes see it.
func (p *podCreate) begin() bool {
	p.backlog.begun(p.start.Function)
	if p.loop.BackingOff(versionID(p.version), p.clock()) {
		return false // An earlier pod of this version has just been refused, and this pod would be too.
	}
	p.deps.Pull = p.pullOf(p.version.Object.UID, p.sharePod, p.version.Revision)
	p.deps.Replaces = p.hangs.claim(versionID(p.version), p.start.Name)
	placeholder := p.version.NewPod(p.start, p.Pods, p.deps)
	kubeobject.TrimPod(placeholder)
	p.setCreated(p.key, &creation{pod: placeholder, underWay: true})
	return true
}

func (p *podCreate) do(ctx context.Context) error {
	if err := p.readDependencies(ctx, p.version, &p.deps); err != nil {
		p.failed(nil, err.Error())
		return err
	}
	if err := p.readDefaultResources(ctx); err != nil {
		p.failed(nil, p.describe(err))
		return err
	}
	pod, err := p.send(ctx)
	now := p.clock()
	switch {
	case err == nil:
		p.hangs.replaced(versionID(p.version), p.start.Name)
		kubeobject.TrimPod(pod)
		p.setCreated(p.key, &creation{pod: pod, lookUpAt: now.Add(lookUpAfter)})
	case refused(err):
		p.failed(nil, p.describe(err))
	default:
		problem := p.describe(err)
		undecided := &creation{
			pod: pod, problem: problem, repeatAt: now.Add(repeatAfter), lookUpAt: now.Add(createMayApplyFor),
		}
		p.failed(undecided, problem)
	}
	return err
}

// describe words the error of a create for the function's status.
func (p *podCreate) describe(err error) string {
	if !refused(err) {
		return "its pod could not be created: " + err.Error()
	}
	reason := "the cluster refuses its pod: " + err.Error()
	if p.lacksRuntimeClass(err) {
		reason += "; " + runtimeClassAdvice
	}
	return reason
}

// readDefaultResources finds out by a dry run which memory limit admission would give a pod that can park. That limit must
// be raised like one that the user wrote, or the pod would be killed as it parks.
func (p *podCreate) readDefaultResources(ctx context.Context) error {
	canPark := p.start.Booking != nil && p.start.Booking.Parkable
	if !canPark || p.version.HasMemoryLimit() || kubeobject.Simulated(p.version.Object) {
		return nil
	}
	admitted, err := p.send(ctx, client.DryRunAll)
	if err == nil {
		p.deps.DefaultResources = p.version.ResourcesIn(admitted)
	}
	return err
}

// send creates the pod. Where a policy forbids the pod's usual form, it tries the form that the policy allows. The API
// server has no codes for those causes.
func (p *podCreate) send(ctx context.Context, how ...client.CreateOption) (*corev1.Pod, error) {
	options := p.Pods
	for {
		pod := p.version.NewPod(p.start, options, p.deps)
		err := p.Client.Create(ctx, pod, how...)
		switch {
		case !apierrors.IsForbidden(err):
			return pod, err
		case strings.Contains(err.Error(), "PodSecurity") && options.DrainHost != "":
			// Pod Security's baseline refuses a preStop hook that names a host.
			options.DrainHost = ""
		case strings.Contains(err.Error(), "memory max limit to request ratio") && kubeobject.ParksInReservation(pod):
			// A LimitRange refuses a limit that is raised far above the request.
			options.RequestParkingMemory = true
		default:
			return pod, err
		}
	}
}

// failed starts the version's back-off, and then replaces the placeholder with remains. That is nil if the pod surely
// does not exist. In the other order, a pass in between would start the replica again at once.
func (p *podCreate) failed(remains *creation, reason string) {
	p.loop.StartFailed(versionID(p.version), reason, p.clock())
	p.setCreated(p.key, remains)
}

// repeatedCreates send the creates again that got no clear answer. A repeat uses the same pod name, so it cannot make a
// second pod.
func (c *controller) repeatedCreates(o *observation) (writes []control.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, created := range c.pending.created {
		if created.problem == "" {
			continue
		}
		c.loop.PassAgainIn(repeatAfter)
		if created.underWay || o.now.Before(created.repeatAt) {
			continue
		}
		begin := func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			created.underWay = c.pending.created[key] == created
			return created.underWay
		}
		writes = append(writes, podWrite("create_pod", created.pod, begin, func(ctx context.Context) error {
			return c.repeatCreate(ctx, o, created)
		}))
	}
	return writes
}

// repeatCreate sends one create again, and stops the repeats once it gets a clear answer. The pod's booking then counts
// until the cache shows the pod, or until the earlier requests can no longer take effect.
func (c *controller) repeatCreate(ctx context.Context, o *observation, created *creation) error {
	err := c.Client.Create(ctx, created.pod.DeepCopy())
	c.mu.Lock()
	defer c.mu.Unlock()
	created.underWay = false
	created.repeatAt, created.lookUpAt = o.clock().Add(repeatAfter), o.clock().Add(createMayApplyFor)
	if err != nil && !refused(err) {
		return err
	}
	created.problem = ""
	return nil
}
