package kubeobject

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// labelAttaches, followed by a hash, is on the pods that use a claim which only one node can mount at a time.
const labelAttaches = "faas-slice/attaches-"

// CheckClaim returns an error if replicas cannot use the PersistentVolumeClaim behind a model or cache folder. The
// claim is nil if it does not exist.
func CheckClaim(folder *function.Folder, namespace string, claim *corev1.PersistentVolumeClaim) error {
	refuse := func(why string) error {
		return refusal.Invalid("%s: the PersistentVolumeClaim %q %s", folder.Key, folder.Claim, why)
	}
	switch {
	case claim == nil || claim.DeletionTimestamp != nil:
		return refuse(fmt.Sprintf("does not exist in namespace %q; create it first", namespace))
	case slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod):
		return refuse("is ReadWriteOncePod, so no second replica or new version could start; use one that is ReadWriteOnce")
	case claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock:
		return refuse("is a raw block device; use one with a file system")
	case folder.Key == function.KeyCache &&
		slices.Equal(claim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}):
		return refuse("is read-only; use one that can be written")
	}
	return nil
}

// Storage is the constraints that a function's PersistentVolumeClaims put on the choice of its nodes.
type Storage struct {
	// SingleNodeVolumes has a label key for each claim that only one node can mount at a time. Each key is unique in the
	// cluster.
	SingleNodeVolumes []string
	// affinity has the required node affinity of each bound volume that has one.
	affinity []*nodeaffinity.LazyErrorNodeSelector
}

// Storage works out the constraints from the claims of the model and cache folders and of the podSpec.
// Both look-up functions return nil for an object that does not exist.
func (f *Function) Storage(
	claimNamed func(string) *corev1.PersistentVolumeClaim, volumeNamed func(string) *corev1.PersistentVolume,
) (Storage, error) {
	for _, folder := range f.Server.Folders() {
		if err := CheckClaim(folder, f.Namespace, claimNamed(folder.Claim)); err != nil {
			return Storage{}, err
		}
	}
	var s Storage
	for _, source := range f.claims {
		claim := claimNamed(source.ClaimName)
		if claim == nil {
			continue // The scheduler reports a missing claim in the pod's status.
		}
		s.AddClaim(claim, volumeNamed(claim.Spec.VolumeName), source.ReadOnly)
	}
	return s, nil
}

// AddClaim adds the constraints of one claim. The volume is nil unless the claim is bound.
func (s *Storage) AddClaim(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume, readOnly bool) {
	modes := claim.Spec.AccessModes
	if volume != nil {
		modes = volume.Spec.AccessModes
		if volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			s.affinity = append(s.affinity, nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required))
		}
	}
	manyNodes := slices.Contains(modes, corev1.ReadWriteMany) || readOnly && slices.Contains(modes, corev1.ReadOnlyMany)
	if !manyNodes {
		hash := sha256.Sum256([]byte(claim.Namespace + "/" + claim.Name))
		s.SingleNodeVolumes = append(s.SingleNodeVolumes, fmt.Sprintf("%s%.8x", labelAttaches, hash))
	}
}

// Attaches tells whether a pod keeps one of the single-node volumes attached to its node.
func (s Storage) Attaches(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !Terminal(pod) &&
		slices.ContainsFunc(s.SingleNodeVolumes, func(label string) bool { return pod.Labels[label] != "" })
}

// HasClaims tells whether the function's pods mount any PersistentVolumeClaim.
func (f *Function) HasClaims() bool { return len(f.claims) > 0 }

// Mounts tells whether a node can reach all the volumes.
func (s Storage) Mounts(node *corev1.Node) bool {
	return !slices.ContainsFunc(s.affinity, func(selector *nodeaffinity.LazyErrorNodeSelector) bool {
		matches, _ := selector.Match(node) // A malformed selector matches no node.
		return !matches
	})
}

// singleNodeClaimsOf reads from a pod's labels the Storage.SingleNodeVolumes that the pod was made with.
func singleNodeClaimsOf(pod *corev1.Pod) (volumes []string) {
	for key := range pod.Labels {
		if strings.HasPrefix(key, labelAttaches) {
			volumes = append(volumes, key)
		}
	}
	return volumes
}

// claimsOf lists the claims that the function's pods mount.
func (f *Function) claimsOf() (claims []corev1.PersistentVolumeClaimVolumeSource) {
	spec := &corev1.PodSpec{Volumes: slices.Clone(f.PodSpec.Volumes), Containers: []corev1.Container{{}}}
	f.addFolders(spec)
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, *volume.PersistentVolumeClaim)
		}
	}
	return claims
}

// addSingleNodeClaims labels a pod with the claims that only one node can mount at a time. A pod that is not pinned to
// a node also gets an affinity to the other pods with those claims, since the scheduler would not keep them together.
func addSingleNodeClaims(pod *corev1.Pod, volumes []string, pinned bool) {
	for _, label := range volumes {
		pod.Labels[label] = "true"
		if !pinned {
			required := &podAffinity(&pod.Spec).RequiredDuringSchedulingIgnoredDuringExecution
			*required = append(*required, corev1.PodAffinityTerm{
				TopologyKey:   corev1.LabelHostname,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: "true"}},
			})
		}
	}
}

// podAffinity returns the spec's pod affinity, which it creates if there is none.
func podAffinity(spec *corev1.PodSpec) *corev1.PodAffinity {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.PodAffinity = cmp.Or(spec.Affinity.PodAffinity, &corev1.PodAffinity{})
	return spec.Affinity.PodAffinity
}
