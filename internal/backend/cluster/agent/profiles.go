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

// fetchProfiles reads each function profile that the node's GPUNode lists with a new hash. Until a function's profile
// has been read, its pods get the compute share that they have booked.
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
		// Reading a.profiles needs no lock here, because only this goroutine writes the field.
		if known := a.profiles[ref]; known.Hash == inUse.Hash {
			profiles[ref] = known
			continue
		}
		var object v1.FunctionProfile
		key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
		if getErr := client.IgnoreNotFound(a.Live.Get(ctx, key, &object)); getErr != nil {
			err = errors.Join(err, getErr)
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
