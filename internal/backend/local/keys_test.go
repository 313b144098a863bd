package local

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func openKeys(dir string) (*Provider, error) {
	p := newProvider(Config{State: &StateDir{Path: dir}, Table: routing.NewTable(routing.DefaultLimits()), Log: slog.New(slog.DiscardHandler)})
	return p, p.loadKeys()
}

// withKeyFiles opens a state directory whose folder of keys has these files.
func withKeyFiles(t *testing.T, files map[string]string) *Provider {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "keys"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, "keys", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p, err := openKeys(dir)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func keyNamed(name string) apikey.Key {
	key, _ := apikey.Issue(apikey.Spec{Name: name}, time.Now())
	return key
}

func TestDamagedKeyFileKeepsTheModelAPIClosedUntilAndAfterItIsRevoked(t *testing.T) {
	p := withKeyFiles(t, map[string]string{"chat.json": `{"version": 1, "na`})
	if damage := p.DamagedKeys()["chat"]; !p.keys.ring.EverUsed() || p.keys.ring.Len() > 0 || !strings.Contains(damage, p.keys.path("chat")) {
		t.Errorf("the keys are %v, and the damage is %q", p.keys.ring.List(), damage)
	}
	if err := p.CreateKey(t.Context(), keyNamed("chat")); refusal.Status(err) != http.StatusConflict {
		t.Errorf("writing over the file gave %v", err)
	}
	if err := p.DeleteKey(t.Context(), "chat"); err != nil || len(p.DamagedKeys()) > 0 {
		t.Errorf("revoking it gave %v, and left %v", err, p.DamagedKeys())
	}
	if again, err := openKeys(p.config.State.Path); err != nil || !again.keys.ring.EverUsed() || len(again.DamagedKeys()) > 0 {
		t.Errorf("the next start gave %v, opened /v1, or found %v", err, again.DamagedKeys())
	}
}

func TestStrayFilesAmongKeysAreNoKeys(t *testing.T) {
	sound, _ := new(keyNamed("sound")).Encode()
	p := withKeyFiles(t, map[string]string{
		"sound.json": string(sound), "copy.json": string(sound), "sound.json.bak": string(sound), ".new.json123": "{",
	})
	if damaged := p.DamagedKeys(); p.keys.ring.Len() != 1 || p.keys.ring.Named("sound") == nil || len(damaged) != 1 || damaged["copy"] == "" {
		t.Errorf("the keys are %v, and %v are damaged", p.keys.ring.List(), damaged)
	}
	if withKeyFiles(t, map[string]string{".ever-made123": ""}).keys.ring.EverUsed() {
		t.Error("an unfinished write has closed /v1")
	}
}

func TestKeysThatCannotBeListedStopTheStart(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("unmounted", filepath.Join(dir, "keys")); err != nil {
		t.Fatal(err)
	}
	if _, err := openKeys(dir); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("it gave %v", err)
	}
}

func BenchmarkMakingAKey(b *testing.B) {
	for _, existing := range []int{10, 10_000} {
		b.Run(fmt.Sprint("keys=", existing), func(b *testing.B) {
			p, err := openKeys(b.TempDir())
			if err != nil {
				b.Fatal(err)
			}
			create := func(i int) {
				if err := p.CreateKey(b.Context(), keyNamed(fmt.Sprint("key-", i))); err != nil {
					b.Fatal(err)
				}
			}
			for i := range existing {
				create(i)
			}
			for i := existing; b.Loop(); i++ {
				create(i)
			}
		})
	}
}
