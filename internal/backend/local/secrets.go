package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// secretStore keeps each secret as secrets/<namespace>/<name>, which holds the value and nothing else.
type secretStore struct{ dir string }

func (s secretStore) path(ref function.SecretRef) string {
	return filepath.Join(s.dir, ref.Namespace, ref.Name)
}

func (s secretStore) has(ref function.SecretRef) bool {
	_, err := os.Stat(s.path(ref))
	return err == nil
}

// copyTo copies a function's secrets into a replica's own folder. Any UID in the container can read the copies, which
// is safe because only the provider's user can enter the parent folder.
func (s secretStore) copyTo(dir string, f *function.Function) error {
	if len(f.Deployment.Secrets) == 0 {
		return nil
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	for _, name := range f.Deployment.Secrets {
		value, err := s.read(f, name)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, value, 0o600), os.Chmod(path, 0o644)); err != nil {
			return fmt.Errorf("giving it the secret %s: %w", name, err)
		}
	}
	return nil
}

func (s secretStore) read(f *function.Function, name string) ([]byte, error) {
	value, err := os.ReadFile(s.path(function.SecretRef{Name: name, Namespace: f.Namespace}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.MissingSecret(name)
	}
	return value, err
}

// variables returns the environment variables that a function takes from secrets. Each value must be one line of text,
// because a container engine reads the variables from a file with one on each line.
func (s secretStore) variables(f *function.Function) (map[string]string, error) {
	env := map[string]string{}
	for _, v := range f.Server.SecretEnv {
		value, err := s.read(f, v.Secret)
		if err != nil {
			return nil, err
		}
		env[v.Name] = strings.TrimRight(string(value), "\r\n")
		if strings.ContainsAny(env[v.Name], "\n\x00") || !utf8.Valid(value) {
			return nil, refusal.Invalid("%s: the secret %s is not one line of text, so it cannot be %s; read it from its file",
				function.KeySecretEnv, v.Secret, v.Name)
		}
	}
	return env, nil
}

// ListSecrets names a namespace's secrets, in order.
func (p *Provider) ListSecrets(_ context.Context, namespace string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(p.secrets.dir, namespace))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		// This skips the temporary files of unfinished writes, whose names no secret can have.
		if function.CheckObjectName("name", entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// CreateSecret stores a new secret.
func (p *Provider) CreateSecret(ctx context.Context, ref function.SecretRef, value []byte) error {
	return p.storeSecret(ctx, ref, false, value)
}

// UpdateSecret replaces a secret's value, for the replicas that start from now on.
func (p *Provider) UpdateSecret(ctx context.Context, ref function.SecretRef, value []byte) error {
	return p.storeSecret(ctx, ref, true, value)
}

func (p *Provider) storeSecret(ctx context.Context, ref function.SecretRef, mustExist bool, value []byte) error {
	if len(ref.Name) > longestFileName {
		return refusal.Invalid("name: it has %d characters, and on one machine a secret's name has at most %d; "+
			"choose a shorter one", len(ref.Name), longestFileName)
	}
	return p.writeSecret(ctx, ref, mustExist, func(path string) error {
		return p.disk.wrote("the secret "+ref.Name, writeDurably(path, value))
	})
}

// DeleteSecret removes a secret.
func (p *Provider) DeleteSecret(ctx context.Context, ref function.SecretRef) error {
	return p.writeSecret(ctx, ref, true, func(path string) error {
		return p.disk.removed("the secret "+ref.Name, removeDurably(path))
	})
}

// writeSecret runs write with the secret's file locked. It first checks that the secret exists if mustExist is set, and
// otherwise that it does not.
func (p *Provider) writeSecret(ctx context.Context, ref function.SecretRef, mustExist bool, write func(string) error) error {
	defer p.files.lock(ref.Namespace, p.secrets.path(ref))()
	if err := p.CheckNamespace(ctx, ref.Namespace); err != nil {
		return err
	}
	switch has := p.secrets.has(ref); {
	case has && !mustExist:
		return ref.Exists()
	case mustExist && !has:
		return ref.NotFound()
	}
	return write(p.secrets.path(ref))
}
