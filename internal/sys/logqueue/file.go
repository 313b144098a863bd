package logqueue

import (
	"os"
	"time"
)

// checkEvery is how often a File that is being written looks whether its path still leads to it.
const checkEvery = time.Second

// File appends to the file at a path, and starts a new one there when that file has been moved or deleted, as logrotate does.
// It is meant to stand behind a Queue, and is not safe for concurrent use.
type File struct {
	path      string
	file      *os.File
	checkedAt time.Time
}

// OpenFile opens or creates a file that others than its owner and group cannot read.
func OpenFile(path string) (*File, error) {
	f := &File{path: path}
	return f, f.open()
}

func (f *File) open() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	if f.file != nil {
		_ = f.file.Close() // Each write has reported its own error.
	}
	f.file = file
	return nil
}

func (f *File) Write(text []byte) (int, error) {
	if time.Since(f.checkedAt) >= checkEvery {
		f.checkedAt = time.Now()
		if f.hasMoved() {
			_ = f.open() // If no new file can be made, the lines are better off in the old one.
		}
	}
	return f.file.Write(text)
}

func (f *File) hasMoved() bool {
	atPath, err := os.Stat(f.path)
	if err != nil {
		return true
	}
	open, err := f.file.Stat()
	return err != nil || !os.SameFile(atPath, open)
}
