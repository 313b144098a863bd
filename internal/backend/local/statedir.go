package local

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/openfaas/faas-provider/auth"

	"github.com/faas-slice/faas-slice/internal/sys/credentials"
)

// StateDir is the directory in which the provider stores its state. It is locked against other processes.
type StateDir struct {
	Path string
	// ID is a hash of Path. It distinguishes this provider's processes and simulated GPUs from those of a provider with
	// any other directory, even a copy of this one.
	ID string
	// Login follows the files of the user name and the password. Credentials are what those held at the start.
	Login       *credentials.Login
	Credentials auth.BasicAuthCredentials
	lock        *flock.Flock
}

// OpenStateDir creates and locks the directory, and makes its password on first use.
func OpenStateDir(path string) (*StateDir, error) {
	dir, err := findStateDir(path)
	if err != nil {
		return nil, err
	}
	if locked, err := dir.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another faas-slice is using %s; stop it, or choose another --state-dir", dir.Path)
	}
	err = dir.createCredentials()
	if err == nil {
		err = dir.readCredentials()
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// InheritStateDir opens the directory of a provider that is being upgraded. That provider's first process holds the lock.
// A missing password is an error, since a new one would lock out whoever is using the present one.
func InheritStateDir(path string) (*StateDir, error) {
	dir, err := findStateDir(path)
	if err != nil {
		return nil, err
	}
	return dir, dir.readCredentials()
}

func findStateDir(path string) (*StateDir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	id := fmt.Sprintf("%.5x", sha256.Sum256([]byte(path)))
	return &StateDir{Path: path, ID: id, lock: flock.New(filepath.Join(path, "lock"))}, nil
}

// Close unlocks the directory.
func (d *StateDir) Close() error { return d.lock.Unlock() }

// PasswordFile is where the password is kept.
func (d *StateDir) PasswordFile() string { return filepath.Join(d.Path, credentials.PasswordFile) }

// createCredentials creates the files of the user name and the password, where they are missing.
func (d *StateDir) createCredentials() error {
	defaults := map[string]string{filepath.Join(d.Path, credentials.UserFile): "admin", d.PasswordFile(): rand.Text()}
	for path, value := range defaults {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if err := renameio.WriteFile(path, []byte(value), 0o600, renameio.WithTempDir(d.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *StateDir) readCredentials() error {
	login, err := credentials.LoadLogin(d.Path)
	if err != nil {
		return err
	}
	d.Login = login
	d.Credentials, _ = login.Get()
	return nil
}
