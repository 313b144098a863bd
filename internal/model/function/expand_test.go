package function

import (
	"strings"
	"testing"
)

func TestManyReferencesToALongValueDoNotFillTheMemory(t *testing.T) {
	got := Expand([]string{strings.Repeat("$(A)", 100)}, map[string]string{"A": strings.Repeat("x", 1<<20)})
	if size := len(got[0]); size < 6<<20 || size > 10<<20 {
		t.Errorf("the word has %d bytes", size)
	}
}
