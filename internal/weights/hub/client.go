// Package hub reads a model's weights from Hugging Face, from a mirror of it, or from a plain URL. Client.Resolve turns a
// name into a manifest that is pinned, and Client.Open and Client.FS read the manifest's files.
//
// Its errors are refusals. Status 400 means that trying again will not help, and 502 that it may. No error quotes a token,
// a URL's query or the body of a reply.
package hub

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/backoff"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/version"
)

// HuggingFace is the endpoint that is used where no other is set.
const HuggingFace = "https://huggingface.co"

const maxRedirects, maxAttempts = 10, 3

// Client reads from one hub. The zero value reads public models from Hugging Face.
type Client struct {
	// Endpoint is the hub's base URL.
	Endpoint string
	// Token is sent only to Endpoint's own scheme, host and port, and never for a source that is a plain URL.
	Token string `json:"-"`
	// StallTimeout is how long a server may send nothing before a read fails. Zero means DefaultStallTimeout.
	StallTimeout time.Duration
}

// String leaves out the token, so that printing a Client cannot show it.
func (c Client) String() string { return "hub " + c.endpoint() }

// GoString leaves out the token too.
func (c Client) GoString() string { return c.String() }

// Endpoint returns own, which is a function's HF_ENDPOINT. Where that is empty it returns this process's, or HuggingFace.
func Endpoint(own string) string {
	return Client{Endpoint: cmp.Or(strings.TrimSpace(own), os.Getenv(function.EnvHubEndpoint))}.endpoint()
}

func (c Client) endpoint() string {
	return cmp.Or(strings.TrimRight(strings.TrimSpace(c.Endpoint), "/"), HuggingFace)
}

// token drops the line end that a secret from a file often has.
func (c Client) token() string { return strings.TrimSpace(c.Token) }

// check refuses an endpoint or a token with which no request can be made.
func (c Client) check() error {
	address, err := url.Parse(c.endpoint())
	switch {
	case err != nil, address.Scheme != "http" && address.Scheme != "https", address.Hostname() == "",
		strings.ContainsAny(c.endpoint(), "?#"):
		return refusal.Invalid("%s is not a hub's address; write it like %s", function.EnvHubEndpoint, HuggingFace)
	case address.User != nil:
		return refusal.Invalid("%s has a user name or a password, which all who list the function would see; "+
			"remove that, and put a token in the secret %s", function.EnvHubEndpoint, function.HubTokenSecret)
	case !httpguts.ValidHeaderFieldValue(c.token()):
		return refusal.Invalid("the token for the hub has several lines or a control character; put only the token in its secret")
	}
	return nil
}

// originOf returns an address's scheme, host and port.
func originOf(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

// isOwn tells whether an address is on the hub itself, and not on a host that the hub redirects to.
func (c Client) isOwn(address *url.URL) bool {
	own, err := url.Parse(c.endpoint())
	return err == nil && originOf(own) == originOf(address)
}

var (
	errLinkLocal = errors.New("its address is link-local, as a cloud's metadata service is, and nothing is fetched from there")
	errRedirects = errors.New("it redirects in a loop")
)

// refuseLinkLocal keeps a deploy from reading the machine's own cloud credentials as if they were weights.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err == nil && target.Addr().Unmap().IsLinkLocalUnicast() {
		return errLinkLocal
	}
	return nil
}

// transport speaks only HTTP/1.1, since HTTP/2's flow control and framing slow one large download. It asks for no
// compression, because ranges and sizes are those of the file itself.
var transport = &http.Transport{
	Proxy:                  http.ProxyFromEnvironment,
	DialContext:            (&net.Dialer{Timeout: 10 * time.Second, Control: refuseLinkLocal}).DialContext,
	TLSHandshakeTimeout:    10 * time.Second,
	IdleConnTimeout:        30 * time.Second,
	MaxIdleConnsPerHost:    4,
	MaxResponseHeaderBytes: 1 << 20,
	DisableCompression:     true,
}

// authorizer adds the token to each single request that goes to the hub itself. net/http would pass a header of the
// first request on to subdomains and to other ports.
type authorizer struct{ client Client }

func (a authorizer) RoundTrip(r *http.Request) (*http.Response, error) {
	if token := a.client.token(); token != "" && a.client.isOwn(r.URL) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return transport.RoundTrip(r)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects {
		return errRedirects
	}
	next.Header.Del("Referer") // It would show a signed query to the next host.
	return nil
}

// get sends a GET, and twice more after a failure that may pass. The reply may have any status.
func (c Client) get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, refusal.Invalid("its address is not a URL; deploy it again")
	}
	if header != nil {
		request.Header = header
	}
	release, _ := version.Get()
	request.Header.Set("User-Agent", "faas-slice/"+release)
	request.Header.Set("Accept-Encoding", "identity")
	client := http.Client{Transport: authorizer{c}, CheckRedirect: checkRedirect}
	var delays backoff.Backoff
	for attempt := 1; ; attempt++ {
		reply, err := client.Do(request)
		switch isLast := attempt == maxAttempts || ctx.Err() != nil; {
		case err != nil && isLast:
			return nil, unreachable(ctx, request.URL.Host, err)
		case err == nil && (isLast || !isTemporary(reply.StatusCode)):
			return reply, nil
		case err == nil:
			discard(reply)
		}
		pause.For(ctx, delays.Fail(time.Now()))
	}
}

func discard(reply *http.Response) { _ = reply.Body.Close() } // Nothing is lost where a reply cannot be closed.
