package local

import (
	"cmp"
	"sync"
)

// fileLocks lets one writer at a time change each file of the state directory, so that a slow write delays only other
// writes of the same file. These locks are taken before the provider's lock. The zero value is ready for use.
type fileLocks struct {
	// all is read-locked by whoever holds a single file's lock, and write-locked by lockAll.
	all sync.RWMutex

	mu     sync.Mutex // guards byPath, and each fileLock's users
	byPath map[string]*fileLock
}

type fileLock struct {
	sync.Mutex
	// users counts the goroutines that hold the lock or wait for it. The lock is dropped from byPath at zero.
	users int
}

// lock locks one file.
func (l *fileLocks) lock(path string) (unlock func()) {
	l.all.RLock()
	l.mu.Lock()
	if l.byPath == nil {
		l.byPath = map[string]*fileLock{}
	}
	file := cmp.Or(l.byPath[path], &fileLock{})
	l.byPath[path] = file
	file.users++
	l.mu.Unlock()

	file.Lock()
	return func() {
		file.Unlock()
		l.mu.Lock()
		file.users--
		if file.users == 0 {
			delete(l.byPath, path)
		}
		l.mu.Unlock()
		l.all.RUnlock()
	}
}

// lockAll locks every file, for a change that spans many.
func (l *fileLocks) lockAll() (unlock func()) {
	l.all.Lock()
	return l.all.Unlock
}
