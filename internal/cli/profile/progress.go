package profile

import (
	"fmt"
	"io"

	"github.com/faas-slice/faas-slice/internal/cli/view"
)

const eraseLine = "\r\x1b[K"

// Progress is where a run says how far it is.
type Progress struct {
	Out io.Writer
	// Terminal rewrites one line. Anything else gets a line for each step.
	Terminal bool
}

func (p *Progress) show(done float64, doing string) {
	start, end := "", "\n"
	if p.Terminal {
		start, end = eraseLine, ""
	}
	fmt.Fprintf(p.Out, "%s%s %3.0f%% %s%s", start, view.Bar(done, 24), 100*done, doing, end)
}

func (p *Progress) clear() {
	if p.Terminal {
		fmt.Fprint(p.Out, eraseLine)
	}
}
