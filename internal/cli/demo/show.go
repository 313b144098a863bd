package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/observe/ui"
)

const (
	frameEvery = time.Second
	// In each cycle one replica is slowed for the second quarter.
	longestCycle = 16 * time.Second
	slowBy       = 20
)

func (d *Demo) intro() []string {
	lines := []string{"faas-slice demo: the samples only imitate GPU work, by sleeping. Ctrl-C ends it."}
	if d.Fallback != nil {
		lines = append(lines, fmt.Sprintf("Fell back to simulated GPUs: %v.", d.Fallback))
	}
	return append(lines,
		fmt.Sprintf("  Open %s%s with the password %s", d.URL, ui.Path, d.State.Credentials.Password),
		fmt.Sprintf("  curl %s/function/%s", d.URL, samples[0].name),
		fmt.Sprintf("  faas-cli login -g %s -p %s", d.URL, d.State.Credentials.Password),
	)
}

// show draws a frame each second, and slows and restores one replica on the way.
func (d *Demo) show(ctx context.Context, load *traffic) error {
	cycle, end := longestCycle, (<-chan time.Time)(nil)
	if d.For > 0 {
		cycle, end = min(d.For, longestCycle), time.After(d.For)
	}
	if d.Screen() == (view.Screen{}) {
		fmt.Fprintln(d.Out, strings.Join(d.intro(), "\n"))
	}
	start, frames := time.Now(), time.NewTicker(frameEvery)
	defer frames.Stop()
	story, slowed, change := "Each call goes to the replica that will answer soonest.", false, time.After(cycle/4)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return d.draw(ctx, time.Since(start), story)
		case <-change:
			slowed = !slowed
			story, change = d.slow(ctx, load, slowed), time.After(cycle*3/4)
			if slowed {
				change = time.After(cycle / 4)
			}
		case <-frames.C:
			if d.For > 0 && d.For-time.Since(start) < frameEvery/2 {
				continue // The last frame is about to be drawn.
			}
			if err := d.draw(ctx, time.Since(start), story); err != nil {
				return err
			}
		}
	}
}

// slow slows the first replica of the first sample, or restores it, and says so.
func (d *Demo) slow(ctx context.Context, load *traffic, slowed bool) string {
	replicas := d.Provider.Replicas(samples[0].ref())
	if len(replicas) == 0 {
		return samples[0].name + " has no replica to slow."
	}
	victim := slices.MinFunc(replicas, func(a, b model.Endpoint) int { return strings.Compare(a.Name, b.Name) })
	by, story := 1, victim.Name+" is back at full speed: its calls come back."
	if slowed {
		by, story = slowBy, fmt.Sprintf("%s is now %d times slower: its calls move away.", victim.Name, slowBy)
	}
	if !load.post(ctx, fmt.Sprintf("http://%s/slow?by=%d", victim.Address, by)) {
		return victim.Name + " did not take the change of speed."
	}
	return story
}

// draw shows what top would.
func (d *Demo) draw(ctx context.Context, elapsed time.Duration, story string) error {
	client, err := remote.Connect(d.URL, d.State.Path)
	if err != nil {
		return err
	}
	fleet, err := client.Live(context.WithoutCancel(ctx), "")
	if err != nil {
		return err
	}
	screen, lines := d.Screen(), []string{"", fmt.Sprintf("[%s] %s", elapsed.Round(time.Second), story)}
	if screen == (view.Screen{}) {
		_, err = fmt.Fprintln(d.Out, strings.Join(append(lines, view.Screen{Width: 80}.Draw(&fleet)...), "\n"))
		return err
	}
	// A long line is broken, and not cut.
	var intro []string
	for _, line := range d.intro() {
		for piece := range slices.Chunk([]rune(line), max(screen.Width, 1)) {
			intro = append(intro, string(piece))
		}
	}
	lines = append(intro, lines...)
	return view.Redraw(d.Out, append(lines, screen.Below(len(lines)).Draw(&fleet)...))
}
