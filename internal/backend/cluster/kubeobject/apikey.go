package kubeobject

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

const (
	// labelKeysOf marks the ConfigMaps of a provider's API keys. Its value is the provider's name.
	labelKeysOf = "faas-slice/keys-of"
	keyDataName = "key.json"
)

// KeyObjects translates between API keys and the ConfigMaps in the provider's namespace that store them, one for each key.
//
// They are not Secrets, for two reasons. A Role cannot select by label, so the provider could watch them only with the right to
// read every Secret of its namespace. And /system/secrets writes Secrets, also in that namespace where functions run there.
// A key's hash needs no secrecy, since nobody can guess a secret of 128 random bits.
type KeyObjects struct {
	// Provider is the namespace and the name of the provider's Service.
	Provider types.NamespacedName
}

// Labels returns the labels by which the provider finds these ConfigMaps.
func (o KeyObjects) Labels() labels.Set { return labels.Set{labelKeysOf: o.Provider.Name} }

// Owns tells one of these ConfigMaps from somebody else's that has the same name.
func (o KeyObjects) Owns(object *corev1.ConfigMap) bool {
	return object.Labels[labelKeysOf] == o.Provider.Name
}

// ObjectName returns the name of a key's ConfigMap.
func (o KeyObjects) ObjectName(keyName string) string { return o.Provider.Name + "-key-" + keyName }

// KeyName is the reverse of ObjectName.
func (o KeyObjects) KeyName(objectName string) (name string, isKey bool) {
	return strings.CutPrefix(objectName, o.ObjectName(""))
}

// Mark returns the empty ConfigMap which says that a key has been made. It keeps /v1 closed once all have been revoked.
func (o KeyObjects) Mark() *corev1.ConfigMap { return o.named(o.Provider.Name + "-keys-ever-made") }

// Of returns the ConfigMap of a key.
func (o KeyObjects) Of(key apikey.Key) (*corev1.ConfigMap, error) {
	data, err := key.Encode()
	object := o.named(o.ObjectName(key.Name))
	object.Data = map[string]string{keyDataName: string(data)}
	return object, err
}

// KeyIn reads the key that has a name from its ConfigMap.
func KeyIn(object *corev1.ConfigMap, name string) (apikey.Key, error) {
	return apikey.Decode(name, []byte(object.Data[keyDataName]))
}

// named returns a ConfigMap with no owner, so that it outlasts "helm uninstall" as the password does.
func (o KeyObjects) named(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Provider.Namespace, Name: name, Labels: o.Labels()}, Immutable: new(true),
	}
}
