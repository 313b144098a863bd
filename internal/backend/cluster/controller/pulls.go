package controller

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

// pullKeptFor is how long what a pod has shown of its pull is remembered after it, for the pod that takes its place.
const pullKeptFor = 30 * time.Second

// pull is what a version's pods have shown of its image.
type pull struct {
	kubeobject.Pull
	until time.Time
}

// notePulls is called once in each pass, before the pods are looked at one by one.
func (c *controller) notePulls(o *observation) {
	maps.DeleteFunc(c.pulls, func(_ versionKey, p pull) bool { return o.Now.After(p.until) })
	for key, p := range c.pulls {
		p.UnderWay = false
		c.pulls[key] = p
	}
	for _, pod := range o.pods {
		if shown := kubeobject.PullOf(pod); shown != (kubeobject.Pull{}) {
			p := c.pulls[versionOf(pod)]
			p.Digest, p.Failed, p.UnderWay = cmp.Or(p.Digest, shown.Digest), cmp.Or(p.Failed, shown.Failed), p.UnderWay || shown.UnderWay
			c.pulls[versionOf(pod)] = pull{Pull: p.Pull, until: o.Now.Add(pullKeptFor)}
		}
	}
}

// pullOf gives what is known of a version's image, by its pods or its SharePod's status.
func (c *controller) pullOf(key versionKey) kubeobject.Pull {
	p := c.pulls[key].Pull
	if object := c.parsed[key.owner].Object; object != nil {
		p.Digest = cmp.Or(object.Status.Digests[key.revision], p.Digest)
	}
	return p
}

// givesUpPull tells whether a pod whose pull has failed is to make way for one that needs none.
// While another's is under way, that may yet give the digest.
func (c *controller) givesUpPull(pod *corev1.Pod) bool {
	return kubeobject.FailsToPullAnew(pod) && (!c.pulls[versionOf(pod)].UnderWay || c.pullOf(versionOf(pod)).Digest != "")
}

// digests gives those of the versions that a SharePod may still start.
func (c *controller) digests(f kubeobject.Versions) (digests map[string]string) {
	if f.Wanted == nil {
		return f.Object.Status.Digests
	}
	for _, revision := range []string{f.Wanted.Revision, f.Object.Status.ReadyRevision} {
		if digest := c.pullOf(versionKey{owner: f.Object.UID, revision: revision}).Digest; digest != "" {
			if digests == nil {
				digests = map[string]string{}
			}
			digests[revision] = digest
		}
	}
	return digests
}
