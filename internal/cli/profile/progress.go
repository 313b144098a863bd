package profile

import (
	"fmt"
	"io"

	"github.com/faas-slice/faas-slice/internal/cli/view"
)

const eraseLine = "\r\x1b[K"

// progressFunc reports which fraction of one size's measurement is done, and what is being done now.
type progressFunc func(fraction float64, doing string)

// Progress prints a progress bar for a profiling run.
type Progress struct {
	Out io.Writer
	// Terminal says that Out is a terminal, where one line is rewritten in place. Otherwise each update gets its own
	// line.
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
