package kubeobject

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// expandProcess has the kubelet expand the variables in the fprocess of a function that was deployed through the API. In a
// podSpec that the user wrote, Kubernetes' own rules apply. It must be called once the container has all its variables.
func (f *Function) expandProcess(container *corev1.Container) {
	indexOf := func(name string) int {
		return slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	}
	i := indexOf(function.EnvProcess)
	if _, deployed := f.Object.Annotations[keyAsDeployed]; !deployed || i < 0 || container.Env[i].ValueFrom != nil {
		return
	}
	value := f.KubeletProcess(func(name string) bool { return indexOf(name) >= 0 })
	if value != container.Env[i].Value {
		// A kubelet expands only the variables that come earlier in the list.
		container.Env = append(slices.Delete(container.Env, i, i+1), corev1.EnvVar{Name: function.EnvProcess, Value: value})
	}
}
