package kubeobject

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A version's first pods pull its image tag afresh, since the tag may have moved. Its later pods run the digest that the
// first pods got. If all fresh pulls fail, pods use their node's copy of the image, as they must on a cluster whose
// images are loaded directly onto the nodes.
const (
	// keyFreshPull is the annotation of a pod that pulls afresh. Its value is the image's name.
	keyFreshPull = "faas-slice/pulls-anew"
	// keyPullError is the annotation of a pod that uses its node's copy. Its value is the error of the failed pull.
	keyPullError = "faas-slice/unpulled"
)

// Pull is the state of the fresh pull of a version's image tag. The zero value means that no pull has begun.
type Pull struct {
	// Digest is the digest that the tag resolved to, once a pull has succeeded.
	Digest string
	// Failed is the error of a pull that failed, or is empty.
	Failed string
	// UnderWay says that a pod is on a node and is still waiting for its pull.
	UnderWay bool
}

// addImagePull adds the service account's pull secrets to a pod. Unless the user set a pull policy, it also chooses
// between a fresh pull, the known digest and the node's copy.
func (f *Function) addImagePull(pod *corev1.Pod, deps PodDependencies) {
	for _, secret := range deps.AccountPullSecrets {
		if !slices.Contains(pod.Spec.ImagePullSecrets, secret) {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, secret)
		}
	}
	container := &pod.Spec.Containers[0]
	if container.ImagePullPolicy != "" {
		return
	}
	container.ImagePullPolicy = corev1.PullIfNotPresent
	switch {
	case !f.TagMayMove():
	case deps.Pull.Digest != "":
		container.Image += "@" + deps.Pull.Digest
	case deps.Pull.Failed != "":
		pod.Annotations[keyPullError] = deps.Pull.Failed
	default:
		container.ImagePullPolicy = corev1.PullAlways
		pod.Annotations[keyFreshPull] = container.Image
	}
}

// PullOf returns what one pod's status shows about the pull of its version's image.
func PullOf(pod *corev1.Pod) Pull {
	image := pod.Annotations[keyFreshPull]
	if image == "" {
		return Pull{Failed: pod.Annotations[keyPullError]}
	}
	main := MainContainer(pod)
	if FreshPullFailed(pod) {
		return Pull{Failed: fmt.Sprintf("%.500s", pullError(main.State.Waiting))}
	}
	// A runtime that has the same image from two repositories may report the other's digest.
	repository, digest, _ := strings.Cut(main.ImageID, "@")
	dir, file := path.Split(image)
	if name, _, _ := strings.Cut(file, ":"); !strings.HasSuffix("/"+repository, "/"+dir+name) {
		digest = ""
	}
	return Pull{Digest: digest, UnderWay: main.ContainerID == "" && pod.Spec.NodeName != "" && !Leaving(pod) && !Terminal(pod)}
}

// FreshPullFailed tells whether a pod has never run because its fresh pull failed. The kubelet's own rate limit on
// pulls does not count, as that failure goes away by itself.
func FreshPullFailed(pod *corev1.Pod) bool {
	if pod.Annotations[keyFreshPull] == "" {
		return false
	}
	waiting := MainContainer(pod).State.Waiting
	return pullFailed(waiting) && !strings.Contains(waiting.Message, "pull QPS exceeded")
}

func pullFailed(waiting *corev1.ContainerStateWaiting) bool {
	reasons := []string{"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "InvalidImageName", "ErrImageNeverPull"}
	return waiting != nil && slices.Contains(reasons, waiting.Reason)
}

// pullErrorPrefixes matches what the kubelet and the container runtime put before the cause of a failed pull.
var pullErrorPrefixes = regexp.MustCompile(`Back-off pulling image "[^"]*": |ErrImagePull: |` +
	`rpc error: code = \w+ desc = |failed to pull and unpack image "[^"]*": `)

// pullError returns the cause of a failed pull without those prefixes, so the text stays the same while the kubelet
// backs off.
func pullError(waiting *corev1.ContainerStateWaiting) string {
	return pullErrorPrefixes.ReplaceAllString(waiting.Message, "")
}
