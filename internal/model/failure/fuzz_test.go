package failure_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func FuzzAnyOutputGivesAReasonOnOneShortLine(f *testing.F) {
	f.Add("loading\ntorch.OutOfMemoryError: CUDA out of memory", uint8(1))
	f.Add("docker: Error response from daemon: unresolvable CDI devices\nSee 'docker run --help'.", uint8(125))
	f.Add("panic: x\n\ngoroutine 1", uint8(2))
	f.Fuzz(func(t *testing.T, output string, code uint8) {
		end := failure.ExitInfo{Code: int(code), Cap: slice.GiB, Lines: strings.Split(output, "\n")}
		got := failure.Ended(&function.Function{}, end)
		if text := got.Error(); got.Reason == "" || text == "" || len(text) > 8<<10 || strings.Contains(text, "\n") {
			t.Fatalf("it gives %q: %q", got.Reason, text)
		}
	})
}
