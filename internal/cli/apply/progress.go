package apply

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// Progress shows how far the functions have got.
type Progress interface {
	// Status reports a function's status. It also ends the display of that function's download.
	Status(function, message string)
	Download(function string, d weights.Download)
	// End returns once all has been printed.
	End()
}

// NewProgress returns a Progress that draws bars if out is a terminal, and otherwise prints plain lines.
func NewProgress(out io.Writer) Progress {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return &bars{out: out}
	}
	return &lines{out: out, printed: map[string]time.Time{}}
}

// lines prints a line for each status, and every few seconds one for each download.
type lines struct {
	out     io.Writer
	printed map[string]time.Time
}

func (l *lines) Status(function, message string) {
	fmt.Fprintln(l.out, plain.Text(function+": "+message))
}

func (l *lines) Download(function string, d weights.Download) {
	const every = 5 * time.Second
	if time.Since(l.printed[function]) >= every {
		l.printed[function] = time.Now()
		l.Status(function, "fetching its weights: "+d.String())
	}
}

func (l *lines) End() {}

// bars draws a bar for each download, below the lines of the statuses.
type bars struct {
	out io.Writer
	// container is nil while no bar is drawn.
	container  *mpb.Progress
	byFunction map[string]*mpb.Bar
}

// Status takes the bars away, since a line that is printed through their container may be lost when that ends. Each
// download's next report draws its bar again.
func (b *bars) Status(function, message string) {
	b.End()
	fmt.Fprintln(b.out, plain.Text(function+": "+message))
}

func (b *bars) Download(function string, d weights.Download) {
	if b.container == nil {
		b.container, b.byFunction = mpb.New(mpb.WithOutput(b.out), mpb.WithWidth(30)), map[string]*mpb.Bar{}
	}
	if b.byFunction[function] == nil {
		// With no total at first, the bar stays until it is aborted, also while the files are being checked.
		b.byFunction[function] = b.container.AddBar(0,
			mpb.PrependDecorators(decor.Name(function+": fetching", decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.CountersKibiByte("% .1f of % .1f"), decor.Percentage(decor.WCSyncSpace)))
	}
	b.byFunction[function].SetTotal(d.Total, false)
	b.byFunction[function].SetCurrent(d.Done)
}

func (b *bars) End() {
	if b.container == nil {
		return
	}
	for _, bar := range b.byFunction {
		bar.Abort(true)
	}
	b.container.Wait()
	b.container = nil
}
