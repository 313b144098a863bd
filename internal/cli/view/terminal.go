package view

import (
	"io"
	"os"

	"golang.org/x/term"
)

// ScreenOf returns the size of the terminal that file refers to, or the zero value if file is not a terminal.
func ScreenOf(file *os.File) (s Screen) {
	if width, height, err := term.GetSize(int(file.Fd())); err == nil {
		s = Screen{Width: width, Height: height}
	}
	return s
}

// Below returns the part of the screen that is left under that many lines.
func (s Screen) Below(lines int) Screen {
	if s.Height > 0 {
		s.Height = max(s.Height-lines, 1)
	}
	return s
}

// Redraw replaces everything on the terminal with lines, without flicker. A line that is too wide, as one with
// double-width characters may be, is cut off and not wrapped.
func Redraw(terminal io.Writer, lines []string) error {
	const home, clearLine, clearRest, noWrap, wrap = "\x1b[H", "\x1b[2K", "\x1b[J", "\x1b[?7l", "\x1b[?7h"
	frame := home + noWrap
	for i, line := range lines {
		if i < len(lines)-1 {
			frame += clearLine + line + "\r\n"
		} else {
			// Clearing comes first, because clearing after a full-width line would erase its last character.
			frame += clearRest + line
		}
	}
	_, err := io.WriteString(terminal, frame+wrap)
	return err
}
