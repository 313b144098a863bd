package proxy

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

// hopByHop is the set of headers that a proxy does not forward, because they concern one connection or the framing of a
// body on that connection.
var hopByHop = map[string]bool{
	"Connection": true, "Keep-Alive": true, "Proxy-Connection": true, "Proxy-Authenticate": true,
	"Proxy-Authorization": true, "Te": true, "Trailer": true, "Transfer-Encoding": true, "Upgrade": true,
	"Http2-Settings": true,
}

// endToEnd reports whether the named field of a message with these headers is forwarded.
func endToEnd(header http.Header, name string) bool {
	return !hopByHop[name] && !httpguts.HeaderValuesContainsToken(header["Connection"], name)
}

// forwardedTrailers returns the trailers to forward of a message with these headers.
func forwardedTrailers(header, trailer http.Header) http.Header {
	if len(trailer) == 0 {
		return nil
	}
	forwarded := http.Header{}
	for name, values := range trailer {
		if endToEnd(header, name) && httpguts.ValidTrailerHeader(name) {
			forwarded[name] = values
		}
	}
	return forwarded
}

// copyHeader copies the replica's end-to-end headers to the caller's reply, but keeps headers that are already set.
func (x *exchange) copyHeader(response *http.Response) {
	header := x.w.Header()
	for name, values := range response.Header {
		switch own := header[name]; {
		case !endToEnd(response.Header, name):
		case own == nil:
			x.relocateHeader(name, values, response.StatusCode)
			header[name] = values
		case name == "Vary":
			header[name] = slices.Concat(own, values) // A cache must know all that the reply depends on.
		}
	}
	if isStreamed(response) && header[headerBuffering] == nil {
		MarkStreamed(header)
	}
	// With this header, a function's script could intercept every request that a browser makes to this origin,
	// including the password of the provider's web page.
	delete(header, "Service-Worker-Allowed")
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // A nil entry keeps Go's server from guessing a type.
	}
}

// headerBuffering tells nginx whether to collect a reply before it passes the reply on, which by default it does.
const headerBuffering = "X-Accel-Buffering"

// noBuffering is shared by all replies. It has no spare capacity, so an append copies it.
var noBuffering = []string{"no"}

// MarkStreamed asks an nginx in front to pass on each part of a reply as soon as the part is written.
func MarkStreamed(header http.Header) { header[headerBuffering] = noBuffering }

// isStreamed reports whether a replica has begun its reply before it knew the length, as for events, lines of JSON or speech.
func isStreamed(response *http.Response) bool { return response.ContentLength < 0 }

// writeOrigin gives a replica the headers that say how the call has reached the provider. Where the "replica" is the provider's
// successor, they also vouch for the call.
func (x *exchange) writeOrigin(header func(name, value string)) {
	const proto = "X-Forwarded-Proto"
	if r := x.r; r.TLS != nil && (r.Header[proto] == nil || !endToEnd(r.Header, proto)) {
		header(proto, "https")
	}
	if pass := x.lease.SuccessorsPass(); pass != "" {
		header(calltrace.ForwardedHeader, pass.Vouch(calltrace.KeyOf(x.ctx)))
	}
}

// upgradeOffer returns the protocols that the caller asks for and the replica is to hear of, or "". A server may always
// ignore such an offer, so without one the call simply goes on in HTTP/1.1.
//
// An offer that comes with a body is left out, because uvicorn takes the body for the start of the new protocol. So are
// HTTP/2 and TLS, over which a caller could send further requests that the router never sees.
func upgradeOffer(r *http.Request) string {
	if r.Header["Upgrade"] == nil || r.ContentLength != 0 || !r.ProtoAtLeast(1, 1) ||
		!httpguts.HeaderValuesContainsToken(r.Header["Connection"], "Upgrade") {
		return ""
	}
	var offered []string
	for protocol := range strings.SplitSeq(strings.Join(r.Header["Upgrade"], ","), ",") {
		if protocol = strings.TrimSpace(protocol); protocol != "" && !carriesRequests.MatchString(protocol) {
			offered = append(offered, protocol)
		}
	}
	return strings.Join(offered, ", ")
}

// carriesRequests matches the name of a protocol for further HTTP requests.
var carriesRequests = regexp.MustCompile(`(?i)\b(h2c?|http|tls|spdy)\b`)
