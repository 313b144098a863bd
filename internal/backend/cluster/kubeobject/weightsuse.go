package kubeobject

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// WeightsRef names one model's fetched weights in the cluster.
type WeightsRef struct {
	Claim types.NamespacedName
	WeightsPlace
}

// WeightsUsers has, for all fetched weights that are in use, the functions that use them, as name.namespace.
type WeightsUsers map[WeightsRef][]string

// WeightsUsersOf finds the weights that a wanted version, a last good version or any pod uses. It goes by annotations
// alone, so that an invalid SharePod keeps its weights too.
func WeightsUsersOf(sharePods []v1.SharePod, pods []corev1.Pod) WeightsUsers {
	users := WeightsUsers{}
	add := func(user function.Ref, refs []WeightsRef) {
		for _, ref := range refs {
			if at, found := slices.BinarySearch(users[ref], user.String()); !found {
				users[ref] = slices.Insert(users[ref], at, user.String())
			}
		}
	}
	for i := range sharePods {
		add(RefOf(&sharePods[i]), WeightsOfSharePod(&sharePods[i]))
	}
	for i := range pods {
		add(FunctionOf(&pods[i]), WeightsOfPod(&pods[i]))
	}
	return users
}

// WeightsOfSharePod lists the fetched weights of a SharePod's wanted version, and of its last good version.
func WeightsOfSharePod(object *v1.SharePod) []WeightsRef {
	refs := weightsIn(object.Namespace, object.Annotations)
	var ready storedVersion
	// Most SharePods have no model, and are spared the decoding.
	if stored := object.Status.ReadyVersion; stored != nil && bytes.Contains(stored.Raw, []byte(function.KeyModel)) &&
		json.Unmarshal(stored.Raw, &ready) == nil {
		refs = append(refs, weightsIn(object.Namespace, ready.Annotations)...)
	}
	return refs
}

// WeightsOfPod lists the fetched weights that a replica's pod mounts.
func WeightsOfPod(pod *corev1.Pod) []WeightsRef { return weightsIn(pod.Namespace, pod.Annotations) }

// weightsIn lists the fetched weights that the annotations of a version or of a pod refer to.
func weightsIn(namespace string, annotations map[string]string) (refs []WeightsRef) {
	if annotations[function.KeyModel] == "" {
		return nil
	}
	add := func(claim string, place WeightsPlace) {
		if claim != "" && place.isValid() {
			refs = append(refs, WeightsRef{types.NamespacedName{Namespace: namespace, Name: claim}, place})
		}
	}
	if cache := function.FolderOf(annotations, function.KeyCache); cache != nil {
		id := annotations[function.KeyWeights]
		if defaults := function.DefaultsOf(&annotations); defaults != nil && defaults.Weights != nil {
			id = defaults.Weights.ID()
		}
		add(cache.Claim, WeightsPlace{Cache: cache.Path, ID: id})
	}
	// A function may also name, as pvc://CLAIM/weights/ID, the folder that was fetched for another.
	if model := function.FolderOf(annotations, function.KeyModel); model != nil {
		parts := strings.Split(model.Path, "/")
		for i := 1; i < len(parts); i++ {
			if parts[i-1] == weights.CacheFolder {
				add(model.Claim, WeightsPlace{Cache: strings.Join(parts[:i-1], "/"), ID: parts[i]})
			}
		}
	}
	return refs
}
