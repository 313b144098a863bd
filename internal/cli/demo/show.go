package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/observe/ui"
)

const frameInterval = time.Second

func (d *Demo) intro() []string {
	lines := []string{"faas-slice demo: the samples only imitate GPU work, by sleeping. Ctrl-C ends it."}
	called := samples[0].name
	if d.Models {
		models := turnTakers()
		lines[0] = fmt.Sprintf("faas-slice demo: %d imitated models take turns on a simulated GPU. Ctrl-C ends it.", len(models))
		called = models[len(models)-1].name
	}
	if d.Fallback != nil {
		lines = append(lines, fmt.Sprintf("Fell back to simulated GPUs: %v.", d.Fallback))
	}
	return append(lines,
		fmt.Sprintf("  Open %s%s with the password %s", d.URL, ui.Path, d.State.Credentials.Password),
		fmt.Sprintf("  curl %s/function/%s", d.URL, called),
		fmt.Sprintf("  faas-cli login -g %s -p %s", d.URL, d.State.Credentials.Password),
	)
}

// showFrames draws a frame each second until the demo ends.
func (d *Demo) showFrames(ctx context.Context, caption func() string) error {
	var end <-chan time.Time
	if d.For > 0 {
		end = time.After(d.For)
	}
	if d.Screen() == (view.Screen{}) {
		fmt.Fprintln(d.Out, strings.Join(d.intro(), "\n"))
	}
	start := time.Now()
	frames := time.NewTicker(frameInterval)
	defer frames.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return d.draw(ctx, time.Since(start), caption())
		case <-frames.C:
			if d.For > 0 && d.For-time.Since(start) < frameInterval/2 {
				continue // The last frame is about to be drawn.
			}
			if err := d.draw(ctx, time.Since(start), caption()); err != nil {
				return err
			}
		}
	}
}

// draw prints one frame: the caption, and the same tables as "faas-slice top".
func (d *Demo) draw(ctx context.Context, elapsed time.Duration, caption string) error {
	client, err := remote.Connect(d.URL, d.State.Path)
	if err != nil {
		return err
	}
	fleet, err := client.Live(context.WithoutCancel(ctx), "")
	if err != nil {
		return err
	}
	tables := view.Screen.Draw
	if d.Models {
		tables = view.Screen.DrawModels
	}
	screen := d.Screen()
	lines := []string{"", fmt.Sprintf("[%s] %s", elapsed.Round(time.Second), caption)}
	if screen == (view.Screen{}) {
		_, err = fmt.Fprintln(d.Out, strings.Join(append(lines, tables(view.Screen{Width: 80}, &fleet)...), "\n"))
		return err
	}
	// The intro's long lines are wrapped here, because Redraw would cut off their ends.
	var intro []string
	for _, line := range d.intro() {
		for piece := range slices.Chunk([]rune(line), max(screen.Width, 1)) {
			intro = append(intro, string(piece))
		}
	}
	lines = append(intro, lines...)
	return view.Redraw(d.Out, append(lines, tables(screen.Below(len(lines)), &fleet)...))
}
