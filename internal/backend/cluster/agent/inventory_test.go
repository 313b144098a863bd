package agent

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// earlierReport is a cluster that holds nothing but, where it has cards, an earlier agent's GPUNode.
type earlierReport struct {
	client.Client
	gpus []v1.GPU
}

func (r earlierReport) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if r.gpus == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	into.(*v1.GPUNode).Status.GPUs = r.gpus
	return nil
}

func agentWithFourCards(t *testing.T, reported []v1.GPU) *agent {
	t.Helper()
	driver, err := simulated.Open("4x16Gi", "node")
	if err != nil {
		t.Fatal(err)
	}
	return &agent{Config: Config{Driver: driver, Client: earlierReport{gpus: reported}}}
}

// nodeOffering gives a node with those counts of nvidia.com/gpu. With no capacity, it has never had the resource.
func nodeOffering(capacity, allocatable string) *corev1.Node {
	node := &corev1.Node{}
	if capacity != "" {
		node.Status.Capacity = corev1.ResourceList{resourceNVIDIAGPU: resource.MustParse(capacity)}
		node.Status.Allocatable = corev1.ResourceList{resourceNVIDIAGPU: resource.MustParse(allocatable)}
	}
	return node
}

func TestWhichCardsAreTaken(t *testing.T) {
	ours := []v1.GPU{{UUID: "GPU-a"}}
	for name, c := range map[string]struct {
		list, capacity, allocatable, label string
		reported                           []v1.GPU
		taken                              int
		skipped                            string
	}{
		"no other plugin":                {taken: 4},
		"NVIDIA's plugin runs":           {capacity: "4", allocatable: "4", skipped: "also offers nvidia.com/gpu"},
		"a list beside NVIDIA's plugin":  {list: "0, 3", capacity: "2", allocatable: "2", label: "true", taken: 2},
		"a list with an unknown card":    {list: "1,7", taken: 1, skipped: `"7"`},
		"NVIDIA's plugin restarts":       {capacity: "4", allocatable: "0", skipped: "restarting"},
		"the kubelet restarts":           {capacity: "0", allocatable: "0", skipped: "restarting"},
		"the Operator's has yet to run":  {label: "true", skipped: labelNVIDIAPlugin + "=false"},
		"the Operator's is paused":       {capacity: "0", allocatable: "0", label: "paused-for-driver-upgrade", skipped: "=false"},
		"the Operator's is turned off":   {capacity: "4", allocatable: "0", label: "false", taken: 4},
		"the Operator's is yet to stop":  {capacity: "4", allocatable: "4", label: "false", skipped: "also offers"},
		"an earlier agent had the cards": {capacity: "0", allocatable: "0", label: "true", reported: ours, taken: 4},
		"NVIDIA's plugin comes later":    {capacity: "4", allocatable: "4", reported: ours, skipped: "also offers"},
	} {
		node := nodeOffering(c.capacity, c.allocatable)
		node.Annotations = map[string]string{annotationGPUs: c.list}
		if c.label != "" {
			node.Labels = map[string]string{labelNVIDIAPlugin: c.label}
		}
		inventory := agentWithFourCards(t, c.reported).inventory(t.Context(), node)
		skipped := strings.Join(inventory.SkipMessages(), "")
		if len(inventory.GPUs) != c.taken || !strings.Contains(skipped, c.skipped) || (skipped == "") != (c.skipped == "") {
			t.Errorf("%s: %d cards are taken, and the skipped are %q", name, len(inventory.GPUs), skipped)
		}
	}
}

func TestCardsAreTakenOnceNVIDIAsPluginHasStayedAway(t *testing.T) {
	a := agentWithFourCards(t, nil)
	synctest.Test(t, func(t *testing.T) {
		for i, step := range []struct {
			after    time.Duration
			capacity string
			taken    int
		}{
			{0, "0", 0},
			{nvidiaPluginGracePeriod - time.Second, "4", 0},
			{time.Hour, "0", 0},
			{nvidiaPluginGracePeriod - time.Second, "0", 0},
			{time.Second, "0", 4},
		} {
			time.Sleep(step.after)
			if taken := len(a.inventory(t.Context(), nodeOffering(step.capacity, "0")).GPUs); taken != step.taken {
				t.Errorf("step %d takes %d cards", i, taken)
			}
		}
	})
}
