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

// series generates the names of a set's members: the set's name, a dash and an index, as in "sim-node-0007".
type series struct {
	name string
	// digits is the width to which the index is padded with zeros.
	digits int
}

// member is an object that carries the set's label.
type member struct {
	name    string
	uid     types.UID
	created time.Time
}

// change is the plan that brings a set to the requested count.
type change struct {
	keep, remove []member
	// add has the indexes of the members to create.
	add []int
	// skipped has the names that were passed over because other objects have them.
	skipped []string
}

func (s series) nameOf(index int) string { return fmt.Sprintf("%s-%0*d", s.name, s.digits, index) }

// indexOf returns the index in a member's name, or -1 for a name outside the series. It accepts any number of digits,
// so that a run with a different --serial-length does not use an index twice.
func (s series) indexOf(name string) int {
	digits, found := strings.CutPrefix(name, s.name+"-")
	index, err := strconv.ParseUint(digits, 10, 31)
	if !found || err != nil {
		return -1
	}
	return int(index)
}

// resize plans a set of count members. It keeps the oldest members, and adds the lowest indexes whose names are not
// taken.
func (s series) resize(members []member, taken map[string]bool, count int) change {
	// Creation times have a resolution of one second, so ties are common. The index breaks them.
	members = slices.SortedFunc(slices.Values(members), func(a, b member) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(s.indexOf(a.name), s.indexOf(b.name)),
			cmp.Compare(a.name, b.name))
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
