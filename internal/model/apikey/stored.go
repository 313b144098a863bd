package apikey

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	strictjson "sigs.k8s.io/json"
)

// Listed is what the API shows of a key.
type Listed struct {
	Spec
	Created time.Time `json:"created,omitzero"`
	// Damaged is set for a stored key that cannot be read, and says why. Such a key admits no call.
	Damaged string `json:"damaged,omitempty"`
}

// Issued is the reply to the making of a key, which is the only place where the secret ever appears.
type Issued struct {
	Listed
	Secret string `json:"key"`
}

// Issue makes a key with a new secret. It returns what is to be stored, and what is to be handed to the key's owner.
func Issue(spec Spec, now time.Time) (Key, Issued) {
	secret := NewSecret()
	key := Key{Spec: spec, Created: now.UTC().Truncate(time.Second), Hash: HashOf(secret)}
	return key, Issued{Listed: key.Listed(), Secret: secret}
}

// Listed returns the key without its hash.
func (k *Key) Listed() Listed { return Listed{Spec: k.Spec, Created: k.Created} }

// formatVersion is the version of the stored form that this release reads and writes.
const formatVersion = 1

type stored struct {
	Version int `json:"version"`
	Key
}

// Encode returns the JSON that both back ends store for a key.
func (k *Key) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(stored{Version: formatVersion, Key: *k}, "", "  ")
	return append(data, '\n'), err
}

// Decode reads what is stored under a key's name. It refuses a field that it does not know, which could be a restriction.
func Decode(name string, data []byte) (Key, error) {
	var s stored
	odd, err := strictjson.UnmarshalStrict(data, &s)
	switch {
	case s.Version > formatVersion:
		return Key{}, fmt.Errorf("it has format %d, and this release reads format %d", s.Version, formatVersion)
	case err != nil:
		return Key{}, err
	case len(odd) > 0:
		return Key{}, odd[0]
	case s.Version != formatVersion:
		return Key{}, errors.New("it has no format version")
	case s.Name != name:
		return Key{}, fmt.Errorf("it holds the key %.80q", s.Name)
	case s.Hash == Hash{}:
		return Key{}, errors.New("it has no hash")
	}
	return s.Key, s.Check()
}
