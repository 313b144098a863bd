package handlers

import (
	"strings"
	"testing"
)

func TestGroupMayStandAmongAFewEmptyDocuments(t *testing.T) {
	const empty, group = "# nothing\n---\n", "metadata: {name: chain}\n"
	for count, accepted := range map[int]bool{3: true, 100_000: false} {
		_, err := decodeGroup([]byte(strings.Repeat(empty, count)+group), 2<<20)
		if (err == nil) != accepted {
			t.Errorf("after %d empty documents, the group gave %v", count, err)
		}
	}
}
