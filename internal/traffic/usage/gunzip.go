package usage

import (
	"compress/gzip"
	"io"
	"iter"
)

// gunzipper unpacks gzip that is pushed to it in pieces. The library pulls its input, so it runs as a coroutine.
type gunzipper struct {
	input  []byte
	resume func() (struct{}, bool)
	// stop ends the coroutine, and must be called.
	stop func()
	// awaitInput suspends the coroutine until the next write. It returns false if there will be none.
	awaitInput func(struct{}) bool
}

func newGunzipper(unpacked func([]byte)) *gunzipper {
	g := &gunzipper{}
	g.resume, g.stop = iter.Pull(func(yield func(struct{}) bool) {
		g.awaitInput = yield
		reader, err := gzip.NewReader(g)
		buffer := make([]byte, 4<<10)
		// After an error the rest goes uncounted. The caller finds the same error in its own copy.
		for err == nil {
			var n int
			n, err = reader.Read(buffer)
			unpacked(buffer[:n])
		}
	})
	return g
}

// write returns once all that the data completes has been unpacked.
func (g *gunzipper) write(data []byte) {
	g.input = data
	g.resume()
}

// Read is for the coroutine alone.
func (g *gunzipper) Read(p []byte) (int, error) {
	for len(g.input) == 0 {
		if !g.awaitInput(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, g.input)
	g.input = g.input[n:]
	return n, nil
}
