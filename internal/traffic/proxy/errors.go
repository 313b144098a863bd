package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Callers need no password, so an error tells them only the kind of trouble. The details, which may quote a replica's
// output or name a path on the machine, go to the provider's log.

const seeLog = "the provider's log has the details"

var errUnaskedUpgrade = errors.New("it switched protocols unasked")

// replicaError logs why a replica gave no complete reply, and returns the refusal for the caller.
func (c *call) replicaError(replica string, err error) error {
	c.logf("replica %s did not answer: %.300q", replica, err)
	return refusal.New(http.StatusBadGateway, "replica %s did not answer: %s; %s", replica, kindOfTrouble(err), seeLog)
}

// kindOfTrouble describes an error from a replica's connection in words that do not come from the replica.
func kindOfTrouble(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	for _, own := range []error{errHeadTooLarge, errInterimFlood, errUnaskedUpgrade} {
		if errors.Is(err, own) {
			return own.Error()
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "it closed the connection"
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return "it could not be reached"
	}
	return "its reply is not valid HTTP"
}

// forCaller returns a refusal as it is, since those are written for callers. Any other error is logged and replaced.
func (c *call) forCaller(err error) error {
	if _, isRefusal := errors.AsType[*refusal.Error](err); isRefusal {
		return err
	}
	c.logf("a call to %.100q failed in the provider: %v", c.r.URL.Path, err)
	return refusal.New(http.StatusInternalServerError, "the provider failed to get the call to a replica; %s", seeLog)
}

// logf writes to the error log of the server that took the call.
func (c *call) logf(format string, args ...any) {
	if server, ok := c.r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.ErrorLog != nil {
		server.ErrorLog.Printf(format, args...)
	}
}
