package kubeobject

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A version's first pods pull its tag anew, since that may have moved, and its later ones run the digest that those got.
// Where all such pulls fail, pods make do with their nodes' copies, as on a cluster whose images are loaded onto the nodes.
const (
	// keyPullsAnew holds the image's name.
	keyPullsAnew = "faas-slice/pulls-anew"
	// keyUnpulled holds the error of the pull that failed.
	keyUnpulled = "faas-slice/unpulled"
)

// Pull is how the pull of a version's tag has gone. The zero value has not begun.
type Pull struct {
	Digest string
	// Failed is the error of one that did.
	Failed   string
	UnderWay bool
}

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
	switch container.ImagePullPolicy = corev1.PullIfNotPresent; {
	case !f.TagMayMove():
	case found.Pull.Digest != "":
		container.Image += "@" + found.Pull.Digest
	case found.Pull.Failed != "":
		pod.Annotations[keyUnpulled] = found.Pull.Failed
	default:
		container.ImagePullPolicy, pod.Annotations[keyPullsAnew] = corev1.PullAlways, container.Image
	}
}

// PullOf gives what one pod shows of its version's pull.
func PullOf(pod *corev1.Pod) Pull {
	image := pod.Annotations[keyPullsAnew]
	if image == "" {
		return Pull{Failed: pod.Annotations[keyUnpulled]}
	}
	main := MainContainer(pod)
	if FailsToPullAnew(pod) {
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

// FailsToPullAnew tells whether a pod has never run for want of such a pull. A kubelet's own limit on pulls passes by itself.
func FailsToPullAnew(pod *corev1.Pod) bool {
	if pod.Annotations[keyPullsAnew] == "" {
		return false
	}
	waiting := MainContainer(pod).State.Waiting
	return pullFailed(waiting) && !strings.Contains(waiting.Message, "pull QPS exceeded")
}

func pullFailed(waiting *corev1.ContainerStateWaiting) bool {
	return waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason)
}

// pullSteps are what each layer of the runtime puts before the cause.
var pullSteps = regexp.MustCompile(`Back-off pulling image "[^"]*": |ErrImagePull: |rpc error: code = \w+ desc = |failed to pull and unpack image "[^"]*": `)

// pullError is the same while the kubelet backs off.
func pullError(waiting *corev1.ContainerStateWaiting) string {
	return pullSteps.ReplaceAllString(waiting.Message, "")
}
