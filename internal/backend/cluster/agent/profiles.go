package agent

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// fetchProfiles reads each profile that the node's GPUNode lists with a new hash. Until one has been read,
// its pods keep to their bookings.
func (a *agent) fetchProfiles(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var listed []v1.ProfileInUse
	if node := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node); node != nil {
		listed = node.Status.Profiles
	}
	profiles := map[function.Ref]v1.FunctionProfileSpec{}
	for _, inUse := range listed {
		ref := function.Ref{Name: inUse.Name, Namespace: inUse.Namespace}
		// Only this goroutine writes the map.
		if known := a.profiles[ref]; known.Hash == inUse.Hash {
			profiles[ref] = known
			continue
		}
		var object v1.FunctionProfile
		if failed := client.IgnoreNotFound(a.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &object)); failed != nil {
			err = errors.Join(err, failed)
			continue
		}
		a.Log.Info("fetched a profile", "function", ref, "hash", object.Spec.Hash)
		profiles[ref] = object.Spec
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.profiles = profiles
	return err
}
