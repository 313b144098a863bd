package keeper

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/faas-slice/faas-slice/internal/sys/link"
)

// Client is a provider's connection to its keeper. It is safe for concurrent use.
type Client struct {
	link *link.Link
	// asking is held from a request until its answer has come on answers.
	asking  sync.Mutex
	answers chan answer
	// running maps the name of each child that has not exited to its *Child.
	running sync.Map
}

type answer struct {
	child *Child
	err   error
}

// NewClient takes over a connection that Keeper.Connect has made.
func NewClient(connection *os.File) (*Client, error) {
	l, err := link.Open(connection)
	if err != nil {
		return nil, err
	}
	c := &Client{link: l, answers: make(chan answer, 1)}
	go c.receive()
	return c, nil
}

// InProcess returns the client of a new keeper in this process, for a program that is never upgraded.
func InProcess() (*Client, error) {
	connection, err := new(Keeper).Connect()
	if err != nil {
		return nil, err
	}
	return NewClient(connection)
}

// Close ends the connection. The children go on running.
func (c *Client) Close() error { return c.link.Close() }

// Start runs a command under a name that no other child has.
func (c *Client) Start(name string, command Command) (*Child, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(command); err != nil {
		return nil, err
	}
	child, err := c.ask(request{Name: name, Start: encoded.Bytes()})
	if err != nil {
		c.release(name) // The child may run although its pipe did not arrive.
	}
	return child, err
}

// Adopt returns a child that another client has started. The child may have exited meanwhile.
func (c *Client) Adopt(name string) (*Child, error) { return c.ask(request{Name: name}) }

func (c *Client) release(name string) {
	_ = c.link.Send(request{Name: name, Release: true}) // Without its keeper, a child is dead already.
}

func (c *Client) ask(r request) (*Child, error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	if err := c.link.Send(r); err != nil {
		return nil, err
	}
	a, open := <-c.answers
	if !open {
		return nil, errors.New("the connection to the first process of faas-slice is closed")
	}
	return a.child, a.err
}

// receive handles the keeper's replies until the connection is closed.
func (c *Client) receive() {
	defer close(c.answers)
	for {
		var r reply
		files, err := c.link.Receive(&r)
		switch {
		case errors.Is(err, link.ErrFilesLost):
			c.answers <- answer{err: err}
		case err != nil:
			return
		case r.Exit != nil:
			if child, known := c.running.LoadAndDelete(r.Name); known {
				child.(*Child).markExited(*r.Exit)
			}
		case len(files) == 0:
			c.answers <- answer{err: keeperError{text: cmp.Or(r.Error, "no output pipe came"), errno: r.Errno}}
		default:
			child := &Child{Name: r.Name, PID: r.PID, client: c, pipe: files[0], exited: make(chan struct{})}
			c.running.Store(r.Name, child)
			c.answers <- answer{child: child}
		}
	}
}

// keeperError is an error that the keeper has met.
type keeperError struct {
	text  string
	errno syscall.Errno
}

func (e keeperError) Error() string { return e.text }

func (e keeperError) Unwrap() error { return e.errno }
