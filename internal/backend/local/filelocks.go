package local

import "sync"

// fileLocks lets one writer at a time change each file of the state directory, so that a slow write delays only other
// writes of the same file. These locks are taken before the provider's lock. The zero value is ready for use.
type fileLocks struct {
	// A namespace's lock is held for reading together with the lock of each file that belongs to the namespace.
	namespaces, files namedLocks
}

// lock locks one file, which belongs to the namespace.
func (l *fileLocks) lock(namespace, path string) (unlock func()) {
	shared, file := l.namespaces.use(namespace), l.files.use(path)
	shared.RLock()
	file.Lock()
	return func() {
		file.Unlock()
		shared.RUnlock()
		l.files.release(path)
		l.namespaces.release(namespace)
	}
}

// lockNamespace locks all the files that belong to a namespace.
func (l *fileLocks) lockNamespace(namespace string) (unlock func()) {
	all := l.namespaces.use(namespace)
	all.Lock()
	return func() {
		all.Unlock()
		l.namespaces.release(namespace)
	}
}

// namedLocks keeps a lock for each name that is in use.
type namedLocks struct {
	mu     sync.Mutex // guards byName, and each namedLock's users
	byName map[string]*namedLock
}

type namedLock struct {
	sync.RWMutex
	// users counts the goroutines that hold the lock or wait for it.
	users int
}

// use gives a name's lock without locking it. The caller calls release once it has unlocked the lock.
func (l *namedLocks) use(name string) *namedLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName == nil {
		l.byName = map[string]*namedLock{}
	}
	if l.byName[name] == nil {
		l.byName[name] = &namedLock{}
	}
	l.byName[name].users++
	return l.byName[name]
}

func (l *namedLocks) release(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byName[name].users--
	if l.byName[name].users == 0 {
		delete(l.byName, name)
	}
}
