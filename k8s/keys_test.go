package k8s_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/k8s"
)

var keyObjects = kubeobject.KeyObjects{Provider: client.ObjectKey{Namespace: "own", Name: "faas-slice"}}

// keysIn starts a provider's store. Its informer never tells of anything, so the keyring has only what the store loads or awaits.
func keysIn(t *testing.T, cluster client.WithWatch) *k8s.Keys {
	t.Helper()
	// The real cache has only what its label selects.
	cached := interceptor.NewClient(cluster, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			if err := c.Get(ctx, key, object); err != nil || keyObjects.Owns(object.(*corev1.ConfigMap)) {
				return err
			}
			return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
			return c.List(ctx, list, client.MatchingLabels(keyObjects.Labels()))
		},
	})
	keys := &k8s.Keys{
		Objects: keyObjects, Client: cluster, Cached: cached, Live: cluster, Ring: &access.Keyring{}, Log: slog.New(slog.DiscardHandler),
	}
	keys.Announce = keys.AddTo(nil).Await
	if err := keys.Follow(t.Context(), &informertest.FakeInformers{}); err != nil {
		t.Fatal(err)
	}
	return keys
}

func keyNamed(name string) apikey.Key {
	key, _ := apikey.Issue(apikey.Spec{Name: name}, time.Now())
	return key
}

func objectOfKey(name string) *corev1.ConfigMap {
	object, _ := keyObjects.Of(keyNamed(name))
	return object
}

func TestKeysAreLoadedAtTheStartAndRevokingAllKeepsTheMark(t *testing.T) {
	damaged, held := objectOfKey("damaged"), objectOfKey("held")
	damaged.Data, held.Finalizers = nil, []string{"example.com/backup"}
	cluster := fake.NewClientBuilder().WithObjects(objectOfKey("sound"), damaged, held).Build()
	keys := keysIn(t, cluster)
	if damage := keys.DamagedKeys()["damaged"]; keys.Ring.Len() != 2 || !strings.Contains(damage, "faas-slice-key-damaged") {
		t.Errorf("the keys are %v, and the damage is %q", keys.Ring.List(), damage)
	}
	for _, name := range []string{"sound", "damaged", "held"} {
		if err := keys.DeleteKey(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
	if err := cluster.Get(t.Context(), client.ObjectKeyFromObject(keyObjects.Mark()), &corev1.ConfigMap{}); err != nil {
		t.Errorf("reading the mark gave %v", err)
	}
	for _, k := range []*k8s.Keys{keys, keysIn(t, cluster)} {
		if k.Ring.Len() > 0 || len(k.DamagedKeys()) > 0 || !k.Ring.EverUsed() {
			t.Errorf("/v1 is open, or %v and %v are left", k.Ring.List(), k.DamagedKeys())
		}
	}
}

func TestOthersConfigMapIsNeitherAKeyNorTheMark(t *testing.T) {
	for _, theirs := range []*corev1.ConfigMap{objectOfKey("chat"), keyObjects.Mark()} {
		theirs.Labels = nil
		cluster := fake.NewClientBuilder().WithObjects(theirs).Build()
		keys := keysIn(t, cluster)
		if keys.Ring.EverUsed() {
			t.Errorf("%s has closed /v1", theirs.Name)
		}
		if err := keys.CreateKey(t.Context(), keyNamed("chat")); refusal.Status(err) != http.StatusConflict || !strings.Contains(err.Error(), theirs.Name) {
			t.Errorf("making a key beside %s gave %v", theirs.Name, err)
		}
		// This also shows that no key is stored where the mark could not be.
		if err := keys.DeleteKey(t.Context(), "chat"); refusal.Status(err) != http.StatusNotFound {
			t.Errorf("revoking a key beside %s gave %v", theirs.Name, err)
		}
	}
}
