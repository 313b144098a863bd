package controller

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// pullRetention is how long the result of a pod's image pull is remembered after the pod is gone, for the pod that
// replaces it.
const pullRetention = 30 * time.Second

// pull is what a version's pods have shown about the pull of its image.
type pull struct {
	kubeobject.Pull
	// until is when the entry is forgotten.
	until time.Time
}

// recordPulls updates c.pulls from the pods' statuses. Each pass calls it once, before it looks at the pods one by one.
func (c *controller) recordPulls(o *observation) {
	maps.DeleteFunc(c.pulls, func(_ control.VersionID, p pull) bool { return o.now.After(p.until) })
	for key, p := range c.pulls {
		p.UnderWay = false
		c.pulls[key] = p
	}
	for _, pod := range o.pods {
		if shown := kubeobject.PullOf(pod); shown != (kubeobject.Pull{}) {
			p := c.pulls[versionOf(pod)]
			p.Digest = cmp.Or(p.Digest, shown.Digest)
			p.Failed = cmp.Or(p.Failed, shown.Failed)
			p.UnderWay = p.UnderWay || shown.UnderWay
			c.pulls[versionOf(pod)] = pull{Pull: p.Pull, until: o.now.Add(pullRetention)}
		}
	}
}

// pullOf gives what is known of a revision's image, from its pods or from its SharePod's status.
func (c *controller) pullOf(owner types.UID, read kubeobject.Versions, revision string) kubeobject.Pull {
	p := c.pulls[control.VersionID{Function: string(owner), Revision: revision}].Pull
	if read.Object != nil && read.Object.UID == owner {
		p.Digest = cmp.Or(read.Object.Status.Digests[revision], p.Digest)
	}
	return p
}

// abandonsPull tells whether a pod whose pull has failed is to be replaced by a pod that needs no pull.
// While another pod's pull is under way, that pull may yet give the digest.
func (c *controller) abandonsPull(o *observation, pod *corev1.Pod) bool {
	if !kubeobject.FreshPullFailed(pod) {
		return false
	}
	p := c.pullOf(kubeobject.OwnerOf(pod), o.functions[kubeobject.FunctionOf(pod)], pod.Labels[kubeobject.LabelRevision])
	return !p.UnderWay || p.Digest != ""
}

// digests gives the image digests that a SharePod's status pins, by revision.
func (c *controller) digests(read kubeobject.Versions, history function.History) (digests map[string]string) {
	if read.Wanted == nil {
		return read.Object.Status.Digests
	}
	for _, revision := range control.PinnedRevisions(read.Wanted.Revision, history) {
		if digest := c.pullOf(read.Object.UID, read, revision).Digest; digest != "" {
			if digests == nil {
				digests = map[string]string{}
			}
			digests[revision] = digest
		}
	}
	return digests
}
