package proxy

import (
	"net"
	"net/http"
	"regexp"
	"strings"
)

// A replica's Host is its own address, so a framework that writes absolute URLs writes some that the caller cannot
// reach. The proxy turns them into paths from the root, which hold whatever gateway or TLS ingress is in front.

var (
	// refreshURL and linkURL match the URLs within those headers, each with what precedes it.
	refreshURL = regexp.MustCompile(`(?i)^([\d.\s]+[;,\s]\s*(?:url\s*=\s*)?['"]?)([^'"\s]+)`)
	linkURL    = regexp.MustCompile(`(<)([^>]*)`)
	// absoluteURL matches a URL that names a host, and gives the host with its port, and the rest.
	absoluteURL = regexp.MustCompile(`(?is)^(?:https?:)?//([^/?#]*)(.*)`)
)

// relocateHeader rewrites, in place, the URLs in a reply's header that name the replica's own address.
func (x *exchange) relocateHeader(name string, values []string, status int) {
	var within *regexp.Regexp
	switch name {
	case "Location", "Content-Location":
	case "Refresh":
		within = refreshURL
	case "Link":
		within = linkURL
	default:
		return
	}
	repeated := name == "Location" && (status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect)
	for i, value := range values {
		if within == nil {
			values[i] = x.relocate(value, repeated)
			continue
		}
		values[i] = within.ReplaceAllStringFunc(value, func(match string) string {
			parts := within.FindStringSubmatch(match)
			return parts[1] + x.relocate(parts[2], false)
		})
	}
}

// relocate returns the URL by which the caller reaches what a replica's URL names.
func (x *exchange) relocate(url string, repeated bool) string {
	parts := absoluteURL.FindStringSubmatch(url)
	if parts == nil || !namesReplica(parts[1], x.lease.Address) {
		return url
	}
	target := "/" + strings.TrimPrefix(parts[2], "/")
	if x.publicTarget != nil {
		return x.publicTarget(target, repeated)
	}
	// A server that has been told its root path writes the mount itself.
	if strings.HasPrefix(target, x.mount+"/") {
		return target
	}
	return x.mount + target
}

// namesReplica reports whether a URL's host and port are those of the replica at an address.
func namesReplica(authority, address string) bool {
	if authority == address || authority+":80" == address {
		return true
	}
	// A host process may also write the name that it listens on. Its port is the only one of that number on the machine.
	port, isLoopback := strings.CutPrefix(address, "127.0.0.1:")
	return isLoopback &&
		(strings.EqualFold(authority, net.JoinHostPort("localhost", port)) || authority == net.JoinHostPort("0.0.0.0", port))
}
