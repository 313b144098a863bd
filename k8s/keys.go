package k8s

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
)

// Keys stores API keys as ConfigMaps, and keeps this provider's keyring up to date with what any provider has stored.
type Keys struct {
	Objects kubeobject.KeyObjects
	Client  client.Writer
	// Cached has only the keys' ConfigMaps.
	Cached, Live client.Reader
	Ring         *access.Keyring
	// Announce returns once every provider reflects a write.
	Announce func(context.Context, peers.Write)
	Log      *slog.Logger

	// mu guards damaged. It is held from a read of the cache until the keyring shows it, so that no older read comes last.
	mu sync.Mutex
	// damaged says what is wrong with each ConfigMap that cannot be read, by the key's name.
	damaged map[string]string
}

// Follow fills the keyring from the cache, and then keeps it up to date until the context ends.
func (k *Keys) Follow(ctx context.Context, informers cache.Informers) error {
	changed := func(object client.Object) { k.refresh(ctx, object.GetName()) }
	if err := kubeclient.OnChange(ctx, informers, changed, &corev1.ConfigMap{}); err != nil {
		return err
	}
	// The informer tells of the existing objects only in the background, and the first call must find them all.
	var list corev1.ConfigMapList
	if err := k.Cached.List(ctx, &list); err != nil {
		return err
	}
	for i := range list.Items {
		changed(&list.Items[i])
	}
	return nil
}

// refresh makes the keyring show what the cache has of one ConfigMap, which exists or has existed.
func (k *Keys) refresh(ctx context.Context, objectName string) {
	k.Ring.MarkUsed()
	name, isKey := k.Objects.KeyName(objectName)
	if !isKey {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	logged := k.damaged[name]
	delete(k.damaged, name)
	object := k.find(ctx, objectName)
	if object == nil {
		k.Ring.Remove(name)
		return
	}
	key, err := kubeobject.KeyIn(object, name)
	if err == nil {
		k.Ring.Put(key)
		return
	}
	k.Ring.Remove(name)
	if k.damaged == nil {
		k.damaged = map[string]string{}
	}
	k.damaged[name] = fmt.Sprintf("the ConfigMap %s in %s is damaged (%v); replace it, or revoke the key",
		object.Name, object.Namespace, err)
	if k.damaged[name] != logged {
		k.Log.Error("an API key admits no calls", "key", name, "reason", k.damaged[name])
	}
}

// find returns a ConfigMap from the cache, or nil. One that only a finalizer keeps counts as gone.
func (k *Keys) find(ctx context.Context, objectName string) *corev1.ConfigMap {
	object := kubeclient.Find[corev1.ConfigMap](context.WithoutCancel(ctx), k.Cached, k.Objects.Provider.Namespace, objectName)
	if object == nil || object.DeletionTimestamp != nil {
		return nil
	}
	return object
}

// DamagedKeys says, by the key's name, what is wrong with each ConfigMap that cannot be read.
func (k *Keys) DamagedKeys() map[string]string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.damaged)
}

// CreateKey stores a new key. The API server decides between two providers that make one name at once.
func (k *Keys) CreateKey(ctx context.Context, key apikey.Key) error {
	object, err := k.Objects.Of(key)
	if err != nil {
		return err
	}
	if err := k.mark(ctx); err != nil {
		return err
	}
	if err := k.create(ctx, object); err != nil {
		return toRefusal(err, nil, apikey.Exists(key.Name))
	}
	k.Announce(ctx, peers.Write{Key: key.Name, ResourceVersion: object.ResourceVersion})
	return nil
}

// DeleteKey revokes a key.
func (k *Keys) DeleteKey(ctx context.Context, name string) error {
	object := &corev1.ConfigMap{}
	err := k.Live.Get(ctx, client.ObjectKey{Namespace: k.Objects.Provider.Namespace, Name: k.Objects.ObjectName(name)}, object)
	if err != nil {
		return toRefusal(err, apikey.NotFound(name), nil)
	}
	if !k.Objects.Owns(object) {
		return apikey.NotFound(name)
	}
	// The mark is missing only where somebody has deleted it, or has restored the keys without it.
	if err := k.mark(ctx); err != nil {
		return err
	}
	if err := k.Client.Delete(ctx, object); err != nil {
		return toRefusal(err, apikey.NotFound(name), nil)
	}
	k.Announce(ctx, peers.Write{Key: name})
	return nil
}

// mark stores that a key has been made, unless that is stored already.
func (k *Keys) mark(ctx context.Context) error {
	mark := k.Objects.Mark()
	if k.find(ctx, mark.Name) != nil {
		return nil
	}
	return toRefusal(client.IgnoreAlreadyExists(k.create(ctx, mark)), nil, nil)
}

// create creates a ConfigMap. It passes on that the object exists already only if that object is one of ours.
func (k *Keys) create(ctx context.Context, object *corev1.ConfigMap) error {
	err := k.Client.Create(ctx, object)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing := &corev1.ConfigMap{}
	if err := k.Live.Get(ctx, client.ObjectKeyFromObject(object), existing); err != nil {
		return err
	}
	if !k.Objects.Owns(existing) {
		return refusal.New(http.StatusConflict, "the ConfigMap %s in %s lacks the label %s, and is in the way; delete or rename it",
			object.Name, object.Namespace, k.Objects.Labels())
	}
	return err
}

// await waits briefly until this provider's keyring shows a write to a key.
func (k *Keys) await(ctx context.Context, write peers.Write) {
	objectName, deleted := k.Objects.ObjectName(write.Key), write.ResourceVersion == ""
	awaitCache(ctx, func() (bool, error) {
		cached := k.find(ctx, objectName)
		if cached == nil || deleted {
			return cached == nil && deleted, nil
		}
		order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, write.ResourceVersion)
		return order >= 0, err
	})
	k.refresh(ctx, objectName)
}

// AddTo returns a router that waits for the writes to keys, and leaves all else to the one given.
func (k *Keys) AddTo(router peers.Router) peers.Router {
	return routerWithKeys{Router: router, keys: k}
}

type routerWithKeys struct {
	peers.Router
	keys *Keys
}

func (r routerWithKeys) Await(ctx context.Context, write peers.Write) {
	if write.Key == "" {
		r.Router.Await(ctx, write)
		return
	}
	r.keys.await(ctx, write)
}
