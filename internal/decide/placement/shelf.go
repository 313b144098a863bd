package placement

import (
	"slices"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

const shelfSize = 32

// shelf is a few GPUs of one node and one size. In a large fleet most are full or empty, and a search passes them by together.
type shelf struct {
	accounts []*account
	empty    int
	// tooLarge, where set, fits into none of those that are in use.
	tooLarge slice.Size
}

func (l *Ledger) shelve(a *account) {
	if n := len(l.shelves); n > 0 {
		if last := l.shelves[n-1]; len(last.accounts) < shelfSize && last.accounts[0].node == a.node && last.accounts[0].Memory == a.Memory {
			a.shelf = last
		}
	}
	if a.shelf == nil {
		a.shelf = &shelf{}
		l.shelves = append(l.shelves, a.shelf)
	}
	a.shelf.accounts, a.shelf.empty = append(a.shelf.accounts, a), a.shelf.empty+1
}

// changed is told how many replicas one of its GPUs had, and has.
func (s *shelf) changed(before, after int) {
	s.empty, s.tooLarge = s.empty+min(before, 1)-min(after, 1), slice.Size{}
}

// hasGap tells whether a GPU that is in use has that much free.
func (s *shelf) hasGap(size slice.Size) bool {
	if s.empty == len(s.accounts) || s.tooLarge.Memory > 0 && size.Compute >= s.tooLarge.Compute && size.Memory >= s.tooLarge.Memory {
		return false
	}
	if slices.ContainsFunc(s.accounts, func(a *account) bool { return a.Replicas > 0 && a.lacks(size) == accepted }) {
		return true
	}
	s.tooLarge = size
	return false
}
