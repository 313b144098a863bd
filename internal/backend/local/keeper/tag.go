package keeper

import (
	"sync"

	"golang.org/x/sys/unix"
)

// A tag is stored as the soft RLIMIT_LOCKS. Linux does not enforce that limit, and a process inherits it whatever the process
// does to its environment, its session or its parent. Where the limit cannot be set, processes simply have no tag.

// tagging is held while this process carries a tag.
var tagging sync.Mutex

// tagChildren gives this process a tag for its children to inherit, until untag is called. Setting the child's limit after
// the fork would come too late for a child that forks at once.
func tagChildren(tag uint64) (untag func()) {
	tagging.Lock()
	var before unix.Rlimit
	if tag == 0 || unix.Getrlimit(unix.RLIMIT_LOCKS, &before) != nil {
		return tagging.Unlock
	}
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: tag, Max: before.Max})
	return func() {
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &before)
		tagging.Unlock()
	}
}

// TagOf returns the Command.Tag that a process has inherited, or some other number. It needs no open file.
//
// The keeper's own process carries a tag for a moment, as does a program that it runs by other means just then. Those
// are in the keeper's session, which a child's descendants can never join.
func TagOf(pid int) uint64 {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		return 0
	}
	return limit.Cur
}

// Untagged calls start while this process carries no tag. A process that is started in a session of its own by other means
// than the keeper needs that, or it might be taken for a child's descendant.
func Untagged(start func() error) error {
	defer tagChildren(0)()
	return start()
}
