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
	frameInterval = time.Second
	// longestCycle bounds the period in which the demo repeats itself. One replica is slowed for the second quarter of
	// each cycle.
	longestCycle   = 16 * time.Second
	slowdownFactor = 20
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

// show draws a frame each second until the demo ends. Meanwhile it repeatedly slows one replica down and restores it.
func (d *Demo) show(ctx context.Context, load *traffic) error {
	cycle := longestCycle
	var end <-chan time.Time
	if d.For > 0 {
		cycle = min(d.For, longestCycle)
		end = time.After(d.For)
	}
	if d.Screen() == (view.Screen{}) {
		fmt.Fprintln(d.Out, strings.Join(d.intro(), "\n"))
	}
	start := time.Now()
	frames := time.NewTicker(frameInterval)
	defer frames.Stop()
	caption := "Each call goes to the replica that will answer soonest."
	slowed := false
	toggle := time.After(cycle / 4)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return d.draw(ctx, time.Since(start), caption)
		case <-toggle:
			slowed = !slowed
			caption = d.setSlowed(ctx, load, slowed)
			toggle = time.After(cycle * 3 / 4)
			if slowed {
				toggle = time.After(cycle / 4)
			}
		case <-frames.C:
			if d.For > 0 && d.For-time.Since(start) < frameInterval/2 {
				continue // The last frame is about to be drawn.
			}
			if err := d.draw(ctx, time.Since(start), caption); err != nil {
				return err
			}
		}
	}
}

// setSlowed slows down or restores the first replica of the first sample, and returns a caption that says what
// happened.
func (d *Demo) setSlowed(ctx context.Context, load *traffic, slowed bool) string {
	replicas := d.Provider.Replicas(samples[0].ref())
	if len(replicas) == 0 {
		return samples[0].name + " has no replica to slow."
	}
	replica := slices.MinFunc(replicas, func(a, b model.Endpoint) int { return strings.Compare(a.Name, b.Name) })
	by := 1
	caption := replica.Name + " is back at full speed: its calls come back."
	if slowed {
		by = slowdownFactor
		caption = fmt.Sprintf("%s is now %d times slower: its calls move away.", replica.Name, slowdownFactor)
	}
	if !load.post(ctx, fmt.Sprintf("http://%s/slow?by=%d", replica.Address, by)) {
		return replica.Name + " did not take the change of speed."
	}
	return caption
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
	screen := d.Screen()
	lines := []string{"", fmt.Sprintf("[%s] %s", elapsed.Round(time.Second), caption)}
	if screen == (view.Screen{}) {
		_, err = fmt.Fprintln(d.Out, strings.Join(append(lines, view.Screen{Width: 80}.Draw(&fleet)...), "\n"))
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
	return view.Redraw(d.Out, append(lines, screen.Below(len(lines)).Draw(&fleet)...))
}
