package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/cli/simulate"
)

// comparablePod is the simulated function's own podSpec, held to the simulated nodes. It asks for no GPU,
// since a Deployment cannot give each pod another; that spares the scheduler some work.
func (b *bench) comparablePod(ctx context.Context) (corev1.PodSpec, error) {
	example, err := b.simulateFunctions(ctx, "--dry-run")
	if err != nil {
		return corev1.PodSpec{}, err
	}
	var function struct {
		Spec struct{ PodSpec corev1.PodSpec }
	}
	err = yaml.Unmarshal(example, &function)
	spec := function.Spec.PodSpec
	spec.Tolerations = []corev1.Toleration{{Key: kubeobject.LabelSimulated, Operator: corev1.TolerationOpExists}}
	spec.NodeSelector = map[string]string{kubeobject.LabelSimulated: "sim-node"}
	spec.TerminationGracePeriodSeconds = new(int64(0)) // One write removes such a pod.
	return spec, err
}

func (b *bench) timeDeployments(ctx context.Context) error {
	spec, err := b.comparablePod(ctx)
	if err != nil {
		return err
	}
	if _, err := b.mustSettle(ctx); err != nil {
		return err
	}
	b.result.Deployments, err = b.timeUntilBound(ctx, b.replicas(), func() error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(simulate.Writers)
		for i := range b.functions() {
			name := fmt.Sprintf("plain-%04d", i)
			labels := map[string]string{"app": name}
			group.Go(func() error {
				_, err := b.api.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{
					ObjectMeta: metav1.ObjectMeta{Name: name},
					Spec: appsv1.DeploymentSpec{
						Replicas: new(int32(replicasPerFunction)), Selector: &metav1.LabelSelector{MatchLabels: labels},
						Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
					},
				}, metav1.CreateOptions{})
				return err
			})
		}
		return group.Wait()
	})
	return err
}

// removeDeployments leaves their events, which nothing watches. The garbage collector takes the rest.
func (b *bench) removeDeployments(ctx context.Context) error {
	deployments := b.api.AppsV1().Deployments(namespace)
	for {
		// In pages, since one request for them all may outlast the server's patience.
		if err := deployments.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{Limit: 100}); err != nil {
			return err
		}
		left, err := deployments.List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		if len(left.Items) == 0 {
			return b.awaitNoPod(ctx, "")
		}
	}
}
