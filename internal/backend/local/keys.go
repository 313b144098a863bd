package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
)

// keyStore keeps each API key as keys/<name>.json. The empty file keys/ever-made keeps /v1 closed once all have been revoked.
//
// The files are read only at a start. An upgrade in place needs nothing more, since the successor reads them while the API's
// writes wait.
type keyStore struct {
	dir  string
	ring *access.Keyring

	mu sync.Mutex // is held across each write, and guards damaged
	// damaged says what is wrong with each key's file that cannot be read, by the key's name.
	damaged map[string]string
}

func (s *keyStore) path(name string) string { return filepath.Join(s.dir, name+".json") }

func (s *keyStore) markPath() string { return filepath.Join(s.dir, "ever-made") }

// loadKeys fills the keyring. A damaged file costs only its own key, and keeps /v1 closed as a sound one does.
func (p *Provider) loadKeys() error {
	s := &p.keys
	// Lstat tells a folder that was never made from a link whose target is gone.
	if _, err := os.Lstat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return fmt.Errorf("the API keys cannot be read, so it is not known who may call: %w; mend that, and start again", err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue // It is the temporary file of an unfinished write.
		}
		s.ring.MarkUsed()
		name, isKey := strings.CutSuffix(entry.Name(), ".json")
		if !isKey {
			continue
		}
		if err := s.load(name); err != nil {
			s.damaged[name] = fmt.Sprintf("%s is damaged (%v); repair it and restart, or revoke the key", s.path(name), err)
			p.config.Log.Error("an API key admits no calls", "key", name, "reason", s.damaged[name])
		}
	}
	return nil
}

func (s *keyStore) load(name string) error {
	data, err := os.ReadFile(s.path(name))
	if err != nil {
		return err
	}
	key, err := apikey.Decode(name, data)
	if err == nil {
		s.ring.Put(key)
	}
	return err
}

func (s *keyStore) has(name string) bool { return s.ring.Named(name) != nil || s.damaged[name] != "" }

// mark stores that a key has been made, unless that is stored already.
func (s *keyStore) mark() error {
	if _, err := os.Lstat(s.markPath()); err == nil {
		return nil
	}
	return writeDurably(s.markPath(), nil)
}

// CreateKey stores a new API key, and puts it on the keyring.
func (p *Provider) CreateKey(_ context.Context, key apikey.Key) error {
	data, err := key.Encode()
	if err != nil {
		return err
	}
	s := &p.keys
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.has(key.Name) {
		return apikey.Exists(key.Name)
	}
	err = s.mark()
	if err == nil {
		err = writeDurably(s.path(key.Name), data)
	}
	if err == nil {
		s.ring.Put(key)
	} else {
		s.undoCreate(key.Name)
	}
	return p.disk.wrote("the key "+key.Name, err)
}

// undoCreate removes what a failed write has left. Nobody gets that key's secret, so the key must neither take up its name nor
// close /v1 at the next start. A removal that fails too leaves /v1 closed, which is the safe side.
func (s *keyStore) undoCreate(name string) {
	_ = removeDurably(s.path(name))
	if !s.ring.EverUsed() {
		_ = removeDurably(s.markPath())
	}
}

// DeleteKey revokes an API key.
func (p *Provider) DeleteKey(_ context.Context, name string) error {
	s := &p.keys
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.has(name) {
		return apikey.NotFound(name)
	}
	// The mark is missing only where keys' files have been copied in without it.
	if err := s.mark(); err != nil {
		return p.disk.removed("the key "+name, err)
	}
	err := removeDurably(s.path(name))
	if tookEffect(err) {
		s.ring.Remove(name)
		delete(s.damaged, name)
	}
	return p.disk.removed("the key "+name, err)
}

// DamagedKeys says, by name, what is wrong with each key's file that could not be read at the start.
func (p *Provider) DamagedKeys() map[string]string {
	p.keys.mu.Lock()
	defer p.keys.mu.Unlock()
	return maps.Clone(p.keys.damaged)
}
