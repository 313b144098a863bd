// Package top implements "faas-slice top", which polls a provider and shows its GPUs, functions and replicas in a
// terminal.
package top

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// staleAfterPolls is the number of polling intervals without a new answer after which the figures are marked as old.
const staleAfterPolls = 3

// Top is one run of the command.
type Top struct {
	// Source is the provider's address, which the first line shows.
	Source string
	// Fetch reads the provider's fleet with its live figures.
	Fetch func(context.Context) (overview.Fleet, error)
	Out   io.Writer
	// Screen returns the terminal's current size.
	Screen func() view.Screen
}

type fetchResult struct {
	fleet overview.Fleet
	err   error
}

// viewState is what a frame is drawn from.
type viewState struct {
	// fleet is the last fleet that was fetched successfully, or nil before the first.
	fleet     *overview.Fleet
	fetchedAt time.Time
	// err is the error of the latest fetch, or nil if that fetch succeeded.
	err error
}

// Once prints the whole fleet once, as plain text.
func (t Top) Once(ctx context.Context) error {
	fleet, err := t.Fetch(ctx)
	if err == nil {
		lines := t.frame(viewState{fleet: &fleet, fetchedAt: time.Now()}, view.Screen{})
		_, err = fmt.Fprintln(t.Out, strings.Join(lines, "\n"))
	}
	return err
}

// Watch redraws the terminal until ctx ends. It keeps trying while the provider is unreachable or refuses the password.
func (t Top) Watch(ctx context.Context) error {
	// These sequences switch to the terminal's alternate screen and hide the cursor, and undo both.
	const enter, leave = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
	fmt.Fprint(t.Out, enter)
	defer fmt.Fprint(t.Out, leave)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	results := make(chan fetchResult)
	go func() {
		for delay := time.Duration(0); pause.For(ctx, delay); {
			fleet, err := t.Fetch(ctx)
			delay = fleet.PollInterval()
			select {
			case results <- fetchResult{fleet, err}:
			case <-ctx.Done():
			}
		}
	}()
	var s viewState
	for ticks := time.Tick(time.Second); ; {
		if err := view.Redraw(t.Out, t.frame(s, t.Screen())); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		case result := <-results:
			s.err = result.err
			if result.err == nil {
				s.fleet, s.fetchedAt = &result.fleet, time.Now()
			}
		}
	}
}

func (t Top) frame(s viewState, screen view.Screen) []string {
	lines := []string{"faas-slice at " + t.Source}
	if s.fleet != nil {
		lines[0] += ": " + summary(s.fleet)
		if s.err != nil || time.Since(s.fetchedAt) > staleAfterPolls*s.fleet.PollInterval() {
			lines[0] = "OLD FIGURES, from " + view.Ago(time.Since(s.fetchedAt)) + ". " + lines[0]
		}
	}
	if s.err != nil {
		lines = append(lines, view.Wrap(s.err.Error()+". Trying again.", screen.Width)...)
	}
	for i, line := range lines {
		lines[i] = screen.Clip(plain.Text(line))
	}
	if s.fleet == nil {
		return lines
	}
	return append(append(lines, ""), screen.Below(len(lines)+1).Draw(s.fleet)...)
}

func summary(fleet *overview.Fleet) string {
	return strings.Join([]string{
		view.Count(len(fleet.GPUs), "GPU"),
		view.Count(len(fleet.Functions), "function"),
		view.Count(len(fleet.Replicas), "replica"),
	}, ", ")
}
