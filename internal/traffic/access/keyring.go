// Package access decides which calls may come in. It finds a call's API key, keeps that key from the function, holds it to its
// models and limits, and logs the call.
package access

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// Keyring has the stored keys in memory, and a back end keeps it up to date. Its zero value is empty, and it is safe for
// concurrent use.
type Keyring struct {
	mu     sync.RWMutex // guards the fields below
	byHash map[apikey.Hash]*apikey.Key
	byName map[string]*apikey.Key
	// everUsed says that a key has been made at some time, even if all have been revoked since.
	everUsed bool
}

// Put adds a key, in place of any that has its name.
func (k *Keyring) Put(key apikey.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byHash == nil {
		k.byHash, k.byName = map[apikey.Hash]*apikey.Key{}, map[string]*apikey.Key{}
	}
	k.remove(key.Name)
	k.byHash[key.Hash], k.byName[key.Name] = &key, &key
	k.everUsed = true
}

// Remove takes out the key that has a name, if there is one.
func (k *Keyring) Remove(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(name)
}

func (k *Keyring) remove(name string) {
	if old := k.byName[name]; old != nil {
		delete(k.byHash, old.Hash)
		delete(k.byName, name)
	}
}

// MarkUsed records that a key has been made at some time. From then on, /v1 needs a key.
func (k *Keyring) MarkUsed() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.everUsed = true
}

// EverUsed reports whether a key has been put in, or MarkUsed has been called.
func (k *Keyring) EverUsed() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.everUsed
}

// Named returns the key that has a name, or nil. The caller must not change it.
func (k *Keyring) Named(name string) *apikey.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.byName[name]
}

// Len returns the number of keys.
func (k *Keyring) Len() int {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return len(k.byName)
}

// List returns all keys, sorted by name. The caller must not change them.
func (k *Keyring) List() []*apikey.Key {
	k.mu.RLock()
	keys := slices.Collect(maps.Values(k.byName))
	k.mu.RUnlock()
	slices.SortFunc(keys, func(a, b *apikey.Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// find returns the key whose secret has a hash, or nil. The time that it takes can reveal only the hash, never a secret.
func (k *Keyring) find(hash apikey.Hash) *apikey.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.byHash[hash]
}
