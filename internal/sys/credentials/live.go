// Package credentials keeps passwords and keys up to date with their files, so that they change without a restart.
package credentials

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// readEvery is the time between two reads. Reading by path works however a file is replaced: in place, by a rename, or
// by the kubelet's swap of a symbolic link. It also works on network file systems, which announce no change.
const readEvery = time.Second

// Live is a credential that follows its files. Its methods are safe for concurrent use, and only Follow reads the disk.
type Live[T comparable] struct {
	// name is what the log calls the credential.
	name    string
	read    func() (T, error)
	current atomic.Pointer[version[T]]
}

// version is one value of a credential.
type version[T comparable] struct {
	value T
	// valid ends when another value takes this one's place.
	valid  context.Context
	revoke context.CancelFunc
}

// Load reads a credential for the first time. The errors of read are logged later, so they must not quote a secret.
func Load[T comparable](name string, read func() (T, error)) (*Live[T], error) {
	value, err := read()
	if err != nil {
		return nil, err
	}
	live := &Live[T]{name: name, read: read}
	live.set(value)
	return live, nil
}

// Fixed returns a credential that has no file, and never changes.
func Fixed[T comparable](value T) *Live[T] {
	live := &Live[T]{read: func() (T, error) { return value, nil }}
	live.set(value)
	return live
}

func (l *Live[T]) set(value T) {
	next := &version[T]{value: value}
	next.valid, next.revoke = context.WithCancel(context.Background())
	if previous := l.current.Swap(next); previous != nil {
		previous.revoke()
	}
}

// Get returns the last good value, and a context that ends when that value is replaced.
func (l *Live[T]) Get() (value T, valid context.Context) {
	current := l.current.Load()
	return current.value, current.valid
}

// Follow reads the credential again and again, until the context ends. It acts only on what two reads in a row have
// given, so that it takes no file that is being written. A read cannot be cancelled, so nothing should wait for Follow.
func (l *Live[T]) Follow(ctx context.Context, log *slog.Logger) {
	type reading struct {
		value   T
		problem string
	}
	var actedOn reading
	actedOn.value, _ = l.Get()
	previous := actedOn
	for pause.For(ctx, readEvery) {
		var latest reading
		if value, err := l.read(); err != nil {
			latest.problem = err.Error()
		} else {
			latest.value = value
		}
		settled := latest == previous
		previous = latest
		if !settled || latest == actedOn {
			continue
		}
		actedOn = latest
		switch current, _ := l.Get(); {
		case latest.problem != "":
			log.Warn(l.name+" cannot be read, so the last good one stays in use", "error", latest.problem)
		case latest.value == current:
			log.Info(l.name + " can be read again, and has not changed")
		default:
			l.set(latest.value)
			log.Info(l.name + " has changed")
		}
	}
}
