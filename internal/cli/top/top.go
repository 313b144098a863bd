// Package top keeps a terminal showing a provider's fleet. It may import view and overview, and no back end.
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

// Figures are marked as old once so many answers are overdue.
const oldAfter = 3

// Top is one run.
type Top struct {
	// Source names the provider, and Ask reads its live fleet.
	Source string
	Ask    func(context.Context) (overview.Fleet, error)
	Out    io.Writer
	Screen func() view.Screen
}

type answer struct {
	fleet overview.Fleet
	err   error
}

// state is the last fleet that came, and what has happened since.
type state struct {
	fleet *overview.Fleet
	at    time.Time
	err   error
}

// Once prints all of the fleet as plain text.
func (t Top) Once(ctx context.Context) error {
	fleet, err := t.Ask(ctx)
	if err == nil {
		_, err = fmt.Fprintln(t.Out, strings.Join(t.frame(state{fleet: &fleet, at: time.Now()}, view.Screen{}), "\n"))
	}
	return err
}

// Watch redraws until the context ends. It outlasts a provider that is away or refuses the password.
func (t Top) Watch(ctx context.Context) error {
	const enter, leave = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l" // The other screen, with no cursor.
	fmt.Fprint(t.Out, enter)
	defer fmt.Fprint(t.Out, leave)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	answers := make(chan answer)
	go func() {
		for rest := time.Duration(0); pause.For(ctx, rest); {
			fleet, err := t.Ask(ctx)
			rest = fleet.AskEvery()
			select {
			case answers <- answer{fleet, err}:
			case <-ctx.Done():
			}
		}
	}()
	var s state
	for ticks := time.Tick(time.Second); ; {
		if err := view.Redraw(t.Out, t.frame(s, t.Screen())); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		case a := <-answers:
			if s.err = a.err; a.err == nil {
				s.fleet, s.at = &a.fleet, time.Now()
			}
		}
	}
}

func (t Top) frame(s state, screen view.Screen) []string {
	lines := []string{"faas-slice at " + t.Source}
	if s.fleet != nil {
		lines[0] += ": " + summary(s.fleet)
		if s.err != nil || time.Since(s.at) > oldAfter*s.fleet.AskEvery() {
			lines[0] = "OLD FIGURES, from " + view.Ago(time.Since(s.at)) + ". " + lines[0]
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
	return view.Count(len(fleet.GPUs), "GPU") + ", " + view.Count(len(fleet.Functions), "function") + ", " + view.Count(len(fleet.Replicas), "replica")
}
