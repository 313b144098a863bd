package harness

import (
	"fmt"
	"io"
	"net/http"
	"testing"
)

// Duplex is an open call to the test function, which sends back whatever it is sent.
type Duplex struct {
	request  *io.PipeWriter
	response *http.Response
}

// OpenDuplex begins a call that lasts until it is closed, or the test ends.
func (p *Provider) OpenDuplex(t testing.TB, name string) *Duplex {
	t.Helper()
	source, sink := io.Pipe()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL+"/function/"+name+"/duplex", source)
	Must(t, err)
	response, err := StreamClient.Do(request) //nolint:bodyclose // Close reads it to its end.
	Must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("a stream of %s got %s", name, response.Status)
	}
	t.Cleanup(func() { _ = sink.Close() })
	return &Duplex{request: sink, response: response}
}

// Echo returns an error unless the call still carries data both ways.
func (d *Duplex) Echo() error {
	const sent = "ping"
	if _, err := io.WriteString(d.request, sent); err != nil {
		return err
	}
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(d.response.Body, got); err != nil || string(got) != sent {
		return fmt.Errorf("the stream gave %q and %w", got, err)
	}
	return nil
}

// Close ends the call, and returns an error unless the call was whole.
func (d *Duplex) Close() error {
	defer d.response.Body.Close()
	if err := d.Echo(); err != nil {
		return err
	}
	_ = d.request.Close() // Closing a pipe never fails.
	_, err := io.ReadAll(d.response.Body)
	return err
}
