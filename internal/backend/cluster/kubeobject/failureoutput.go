package kubeobject

import (
	"fmt"
	"strings"
	"time"

	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// AppendLogLine adds a line to a failed replica's output. It keeps only the last few lines, and only the start of each,
// so that the SharePod's status stays small.
func AppendLogLine(output *v1.LastWords, at time.Time, line string) {
	const kept = 20
	output.Lines = append(output.Lines[max(len(output.Lines)+1-kept, 0):], v1.LogLine{
		Time: at.Format(time.RFC3339Nano), Text: strings.ToValidUTF8(fmt.Sprintf("%.400s", line), "?"),
	})
}

// TimeOf returns when a line was printed.
func TimeOf(line v1.LogLine) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, line.Time) // An unreadable time counts as long ago.
	return at
}

// EndsAfter tells whether the last line of output is later than that of other. The output must have a line. The other
// may be nil or empty, and then the result is true.
func EndsAfter(output, other *v1.LastWords) bool {
	if other == nil || len(other.Lines) == 0 {
		return true
	}
	return TimeOf(output.Lines[len(output.Lines)-1]).After(TimeOf(other.Lines[len(other.Lines)-1]))
}
