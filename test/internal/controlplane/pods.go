package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Provider is a running "faas-slice serve".
type Provider struct {
	*harness.Provider
	PID int
}

// StartProviders starts that many providers. Each has a pod, by which the others find it.
func (c *Cluster) StartProviders(t testing.TB, binary string, count int) (providers []Provider) {
	t.Helper()
	service, err := c.api.CoreV1().Services(release).Get(t.Context(), release, metav1.GetOptions{})
	harness.Must(t, err)
	password := rand.Text()
	c.write(t, "basic-auth-user", "admin")
	c.write(t, "basic-auth-password", password)
	for i, peerAddress := range harness.FreeAddresses(t, count) {
		name, peer := fmt.Sprint("provider-", i), netip.MustParseAddrPort(peerAddress)
		_, err := c.api.CoreV1().Pods(release).Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: service.Spec.Selector},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "provider", Image: "process", Ports: []corev1.ContainerPort{{Name: "peers", ContainerPort: int32(peer.Port())}},
			}}},
		}, metav1.CreateOptions{})
		harness.Must(t, err)

		address := harness.FreeAddresses(t, 1)[0]
		pid := harness.Spawn(t.Context(), t, []string{"KUBECONFIG=" + c.kubeconfig}, binary, "serve", harness.FixedCounts,
			"--listen", address, "--peer-listen", peerAddress, "--pod-name", name, "--secret-mount-path", c.dir)
		harness.AwaitPort(t, address)
		c.markRunning(t, release, name, peer.Addr())
		providers = append(providers, Provider{harness.Connect("http://"+address, password, "process", ""), pid})
	}
	return providers
}

// Deploy deploys a function whose pods stand for servers that already listen at these addresses, all on one port. It
// returns once every provider sees all replicas ready, and gives a function that removes them again.
func (c *Cluster) Deploy(t testing.TB, providers []Provider, name string, addresses []string, settings ...string) (remove func()) {
	t.Helper()
	settings = append(settings, fmt.Sprint("com.openfaas.scale.min=", len(addresses)),
		fmt.Sprint(function.KeyPort, "=", netip.MustParseAddrPort(addresses[0]).Port()))
	_, err := providers[0].Deploy(t.Context(), providers[0].Function(name, settings...))
	harness.Must(t, err)

	pods, own := c.api.CoreV1().Pods(function.DefaultNamespace), metav1.ListOptions{LabelSelector: function.LabelName + "=" + name}
	var list *corev1.PodList
	harness.Eventually(t, func() error {
		if list, err = pods.List(t.Context(), own); err == nil && len(list.Items) != len(addresses) {
			return fmt.Errorf("%s has %d pods of %d", name, len(list.Items), len(addresses))
		}
		return err
	})
	for i, pod := range list.Items {
		c.markRunning(t, pod.Namespace, pod.Name, netip.MustParseAddrPort(addresses[i]).Addr())
	}
	for _, p := range providers {
		p.AwaitReady(t, name, len(addresses))
	}
	return func() {
		ctx := context.WithoutCancel(t.Context())
		harness.Must(t, providers[0].DeleteFunction(ctx, name, ""))
		// No garbage collector and no kubelet would finish the pods' deletion.
		harness.Must(t, pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), own))
	}
}

// markRunning binds a pod to the node, as a scheduler does, and reports it ready at an IP address, as a kubelet does.
func (c *Cluster) markRunning(t testing.TB, namespace, name string, ip netip.Addr) {
	pods := c.api.CoreV1().Pods(namespace)
	harness.Must(t, pods.Bind(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}, metav1.CreateOptions{}))
	harness.Must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		now, container := metav1.Now(), pod.Spec.Containers[0]
		pod.Status.Phase, pod.Status.PodIP, pod.Status.StartTime = corev1.PodRunning, ip.String(), &now
		for _, condition := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
			pod.Status.Conditions = append(pod.Status.Conditions,
				corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
		}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		}}
		_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		return err
	}))
}
