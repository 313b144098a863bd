package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// shape is what a function of the churn asks for.
type shape struct {
	settings []string
	gpus     int
}

var (
	smallShapes = []shape{
		{[]string{gpuCount + "1"}, 1},
		{[]string{"kubeshare/gpu_request=0.6"}, 1},
		{[]string{"kubeshare/gpu_request=0.3", "faas-slice/sharing=temporal"}, 1},
	}
	pairShape = shape{[]string{gpuCount + "2"}, 2}
	quadShape = shape{[]string{gpuCount + "4"}, 4}
)

// churn deploys and deletes pinned functions, and checks the bookings each time that it looks at the fleet.
type churn struct {
	t *testing.T
	p *harness.Provider
	// live has the functions that are not deleted, the oldest first.
	live []string
	// gpusOf has the number of GPUs for a replica of every function that was ever deployed.
	gpusOf map[string]int
}

func newChurn(t *testing.T, p *harness.Provider) *churn {
	return &churn{t: t, p: p, gpusOf: map[string]int{}}
}

func (c *churn) deploy(s shape) (name string) {
	// A cluster knows a function's age to the second, and then goes by the name.
	name = fmt.Sprintf("f%02d-on%d", len(c.gpusOf), s.gpus)
	c.live, c.gpusOf[name] = append(c.live, name), s.gpus
	c.p.MustDeploy(c.t, c.p.Function(name, s.settings...))
	return name
}

func (c *churn) remove(name string) {
	c.live = slices.DeleteFunc(c.live, func(other string) bool { return other == name })
	harness.Must(c.t, c.p.DeleteFunction(c.t.Context(), name, ""))
}

// look adds up the replicas' own bookings, and does not go by the provider's sums. It fails the test if a GPU is
// overbooked, or if a replica has anything but a full set of GPUs of one node.
func (c *churn) look() *overview.Fleet {
	fleet := fleetOf(c.t, c.p, "")
	booked := map[string]slice.Size{}
	for _, replica := range fleet.Replicas {
		b := replica.Booking
		if b == nil {
			continue
		}
		if len(b.GPUs) != c.gpusOf[replica.Function] {
			c.t.Fatalf("%s has the GPUs %s", replica.Name, b.GPUs)
		}
		for _, uuid := range b.GPUs {
			gpu := fleet.GPU(uuid)
			sum := slice.Size{Compute: booked[uuid].Compute + b.Compute, Memory: booked[uuid].Memory + b.Memory}
			booked[uuid] = sum
			if sum.Compute > slice.Whole || sum.Memory > gpu.Memory || gpu.Node != fleet.GPU(b.GPUs.First()).Node {
				c.t.Fatalf("with %s on %s, %s of %q has %+v booked", replica.Name, b.GPUs, uuid, gpu.Node, sum)
			}
		}
	}
	return fleet
}

// settle waits until no replica starts or stops, and returns the functions that then wait, the oldest first. The oldest
// of them must lack room: GPUs may be kept free for it, but never so that it could start and does not.
func (c *churn) settle() (waiting []string) {
	harness.Eventually(c.t, func() error {
		fleet := c.look()
		for _, replica := range fleet.Replicas {
			if replica.State != overview.Ready || !slices.Contains(c.live, replica.Function) {
				return fmt.Errorf("%s is %s", replica.Name, replica.State)
			}
		}
		waiting = nil
		for _, name := range c.live {
			switch f, _ := fleet.Function(function.Ref{Name: name, Namespace: fleet.DefaultNamespace}); f.State {
			case function.Ready:
			case function.Waiting:
				waiting = append(waiting, name)
			default:
				return fmt.Errorf("%s is %q: %s", name, f.State, f.Message)
			}
		}
		if empty := mostEmptyOnOneNode(fleet); len(waiting) > 0 && c.gpusOf[waiting[0]] <= empty {
			return fmt.Errorf("%v wait, although one node has %d empty GPUs", waiting, empty)
		}
		return nil
	})
	return waiting
}

func mostEmptyOnOneNode(fleet *overview.Fleet) (most int) {
	var taken model.GPUList
	for _, replica := range fleet.Replicas {
		if replica.Booking != nil {
			taken = append(taken, replica.Booking.GPUs...)
		}
	}
	empty := map[string]int{}
	for _, gpu := range fleet.GPUs {
		if !taken.Has(gpu.UUID) {
			empty[gpu.Node]++
			most = max(most, empty[gpu.Node])
		}
	}
	return most
}

func seededDeploysAndDeletesBookAllOrNone(t *testing.T, p *harness.Provider) {
	const rounds, mostFunctions = 12, 8
	random, c := rand.New(rand.NewPCG(1, 2)), newChurn(t, p)
	shapes := append([]shape{pairShape, pairShape, quadShape, quadShape}, smallShapes...)
	largeWaitedTogether := false
	for range rounds {
		// The changes of a round come at once, so that they meet replicas that are starting and stopping.
		for range 3 {
			if len(c.live) > mostFunctions/2+random.IntN(mostFunctions/2) {
				c.remove(c.live[random.IntN(len(c.live))])
			} else {
				c.deploy(shapes[random.IntN(len(shapes))])
			}
			c.look()
		}
		large := slices.DeleteFunc(c.settle(), func(name string) bool { return c.gpusOf[name] == 1 })
		largeWaitedTogether = largeWaitedTogether || len(large) > 1
	}
	if !largeWaitedTogether {
		t.Error("no two functions ever waited for several GPUs together")
	}
	// Functions that held parts of each other's sets would wait for ever once all the others are gone.
	for waiting := c.settle(); len(waiting) > 0; waiting = c.settle() {
		for _, name := range slices.Clone(c.live) {
			if !slices.Contains(waiting, name) {
				c.remove(name)
			}
		}
	}
}

// largeReplicaOutlastsAStreamOfSmallOnes keeps more small functions deployed than fit, so that one is always waiting for
// the GPU that another has just left. Those that overtake the large one may run to their end, but their successors must wait.
func largeReplicaOutlastsAStreamOfSmallOnes(t *testing.T, p *harness.Provider) {
	random, c := rand.New(rand.NewPCG(3, 4)), newChurn(t, p)
	// No two of these share a GPU.
	deploySmall := func() string { return c.deploy(smallShapes[random.IntN(2)]) }
	for range allGPUs {
		deploySmall()
	}
	c.settle()
	small := slices.Clone(c.live)
	random.Shuffle(len(small), func(i, j int) { small[i], small[j] = small[j], small[i] })
	large := c.deploy(quadShape)
	if !slices.Contains(c.settle(), large) {
		t.Fatal("it took the GPUs of pinned functions")
	}
	for n := range 2 * allGPUs {
		small = append(small, deploySmall())
		c.remove(small[n])
		if !slices.Contains(c.settle(), large) {
			t.Logf("it started once %d small functions had come and gone", n+1)
			return
		}
	}
	t.Errorf("every GPU has changed hands twice, and its status is %q", statusOf(t, p, large))
}
