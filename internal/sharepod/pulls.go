package sharepod

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A pod pulls its image anew, since the tag may have moved. Where that fails, another takes its place that
// makes do with its node's copy, as on a cluster whose images are loaded onto the nodes or whose registry is down.
const (
	keyPullsAnew = "faas-slice/pulls-anew"
	// keyUnpulled holds the error of the pull that failed.
	keyUnpulled = "faas-slice/unpulled"
)

func (f *Function) addPull(pod *corev1.Pod, found Found) {
	for _, login := range found.AccountLogins {
		if !slices.Contains(pod.Spec.ImagePullSecrets, login) {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, login)
		}
	}
	container := &pod.Spec.Containers[0]
	if container.ImagePullPolicy != "" {
		return
	}
	container.ImagePullPolicy = corev1.PullIfNotPresent
	if found.Unpulled != "" {
		pod.Annotations[keyUnpulled] = found.Unpulled
	} else if f.TagMayMove() {
		container.ImagePullPolicy, pod.Annotations[keyPullsAnew] = corev1.PullAlways, "true"
	}
}

// Unpulled gives the error that has a pod's version make do with its nodes' copies, or "". Replace says that the pod is not one that would.
func Unpulled(pod *corev1.Pod) (said string, replace bool) {
	if waiting := MainContainer(pod).State.Waiting; pod.Annotations[keyPullsAnew] != "" && pullFailed(waiting) {
		return fmt.Sprintf("%.500s", pullError(waiting)), true
	}
	return pod.Annotations[keyUnpulled], false
}

func pullFailed(waiting *corev1.ContainerStateWaiting) bool {
	return waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason)
}

// pullError is the same while the kubelet backs off, and leaves out the steps that each layer of the runtime puts first.
func pullError(waiting *corev1.ContainerStateWaiting) string {
	return pullSteps.ReplaceAllString(waiting.Message, "")
}

var pullSteps = regexp.MustCompile(`Back-off pulling image "[^"]*": |ErrImagePull: |rpc error: code = \w+ desc = |failed to pull and unpack image "[^"]*": `)
