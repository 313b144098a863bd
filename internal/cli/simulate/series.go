package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// series is the names of a set: its own name, a dash and an index.
type series struct {
	name   string
	digits int
}

// member is an object that carries the set's label.
type member struct {
	name    string
	uid     types.UID
	created time.Time
}

// change is what brings a set to a count.
type change struct {
	keep, remove []member
	// add holds the indexes to create, and skipped the names that were passed over as they are taken.
	add     []int
	skipped []string
}

func (s series) nameOf(index int) string { return fmt.Sprintf("%s-%0*d", s.name, s.digits, index) }

// indexOf reads a name with any number of digits, so that another --serial-length uses no index twice.
// It gives -1 for a name outside the series.
func (s series) indexOf(name string) int {
	digits, found := strings.CutPrefix(name, s.name+"-")
	index, err := strconv.ParseUint(digits, 10, 31)
	if !found || err != nil {
		return -1
	}
	return int(index)
}

// resize keeps the oldest members, and adds the lowest indexes that are free.
func (s series) resize(members []member, taken map[string]bool, count int) change {
	// Creation times are whole seconds, so the index settles most ties.
	members = slices.SortedFunc(slices.Values(members), func(a, b member) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(s.indexOf(a.name), s.indexOf(b.name)), cmp.Compare(a.name, b.name))
	})
	if len(members) >= count {
		return change{keep: members[:count], remove: members[count:]}
	}
	used := map[int]bool{}
	for _, m := range members {
		used[s.indexOf(m.name)] = true
	}
	c := change{keep: members}
	for index := 0; len(c.keep)+len(c.add) < count; index++ {
		switch name := s.nameOf(index); {
		case used[index]:
		case taken[name]:
			c.skipped = append(c.skipped, name)
		default:
			c.add = append(c.add, index)
		}
	}
	return c
}
