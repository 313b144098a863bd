package kubeobject

import (
	"fmt"
	"strings"
	"time"

	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// AddLastWord keeps the last few lines, and the start of each, so that a status stays small.
func AddLastWord(words *v1.LastWords, at time.Time, line string) {
	const kept = 20
	words.Lines = append(words.Lines[max(len(words.Lines)+1-kept, 0):], v1.LogLine{
		Time: at.Format(time.RFC3339Nano), Text: strings.ToValidUTF8(fmt.Sprintf("%.400s", line), "?"),
	})
}

// TimeOf gives when a line was printed.
func TimeOf(line v1.LogLine) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, line.Time) // One that cannot be read is long ago.
	return at
}

// SaidLater tells whether words that have a line end after others, which may be nil.
func SaidLater(words, others *v1.LastWords) bool {
	return others == nil || len(others.Lines) == 0 || TimeOf(words.Lines[len(words.Lines)-1]).After(TimeOf(others.Lines[len(others.Lines)-1]))
}
