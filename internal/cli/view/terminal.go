package view

import (
	"io"
	"os"

	"golang.org/x/term"
)

// ScreenOf gives the size of the terminal that a file is, or the zero value.
func ScreenOf(file *os.File) (s Screen) {
	if width, height, err := term.GetSize(int(file.Fd())); err == nil {
		s = Screen{Width: width, Height: height}
	}
	return s
}

// Below gives the room that so many lines leave.
func (s Screen) Below(lines int) Screen {
	if s.Height > 0 {
		s.Height = max(s.Height-lines, 1)
	}
	return s
}

// Redraw puts lines in the place of all that a terminal shows, with no flicker. A line of wide characters is cut, and not wrapped.
func Redraw(terminal io.Writer, lines []string) error {
	const home, clearLine, clearRest, noWrap, wrap = "\x1b[H", "\x1b[2K", "\x1b[J", "\x1b[?7l", "\x1b[?7h"
	frame := home + noWrap
	for i, line := range lines {
		if i < len(lines)-1 {
			frame += clearLine + line + "\r\n"
		} else {
			frame += clearRest + line // After a full line, it would take the last character too.
		}
	}
	_, err := io.WriteString(terminal, frame+wrap)
	return err
}
