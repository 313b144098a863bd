// Package crossorigin lets web pages on other origins call functions, by CORS.
package crossorigin

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/rs/cors"
	"golang.org/x/net/idna"
)

// Origin is an origin as a browser writes it. It may also be "*" for any, or have "*." before a domain for its subdomains.
type Origin string

var (
	// originParts matches a scheme, a wildcard, a host and a port.
	originParts  = regexp.MustCompile(`^([a-z][a-z0-9+.-]*)://(\*\.)?([^\s/?#@:*\[\]]+|\[[0-9a-f:.]+\])(?::([0-9]+))?/?$`)
	hostName     = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?$`)
	defaultPorts = map[string]uint64{"http": 80, "https": 443}
)

// Parse reads an origin as a person writes it: in any case, and perhaps with a trailing slash or its scheme's default port.
func Parse(text string) (Origin, error) {
	text = strings.TrimSpace(text)
	if text == "*" {
		return "*", nil
	}
	invalid := fmt.Errorf("%.80q is not an origin; write a scheme and a host with no path, "+
		"like https://chat.example.com or http://localhost:3000, or * for any", text)
	parts := originParts.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return "", invalid
	}
	scheme, wildcard := parts[1], parts[2]
	host, valid := canonicalHost(parts[3])
	if !valid {
		return "", invalid
	}
	if parts[4] != "" {
		port, err := strconv.ParseUint(parts[4], 10, 16)
		if err != nil || port == 0 {
			return "", invalid
		}
		if port != defaultPorts[scheme] {
			host += ":" + strconv.FormatUint(port, 10)
		}
	}
	return Origin(scheme + "://" + wildcard + host), nil
}

// canonicalHost returns a name in Punycode, and an IPv6 address in its shortest form.
func canonicalHost(host string) (canonical string, valid bool) {
	if strings.HasPrefix(host, "[") {
		address, err := netip.ParseAddr(strings.Trim(host, "[]"))
		return "[" + address.String() + "]", err == nil && address.Is6()
	}
	if hostName.MatchString(host) {
		return host, true
	}
	host, err := idna.Lookup.ToASCII(host)
	return host, err == nil && hostName.MatchString(host)
}

// preflightMaxAge is how many seconds a browser may remember the answer to a preflight.
const preflightMaxAge = 600

// ownHeaders are the headers of a reply that the provider alone decides on, once any origin is allowed.
var ownHeaders = [...]string{
	"Access-Control-Allow-Origin", "Access-Control-Allow-Credentials", "Access-Control-Expose-Headers",
	"Access-Control-Allow-Methods", "Access-Control-Allow-Headers", "Access-Control-Allow-Private-Network", "Access-Control-Max-Age",
}

// Allow returns a handler that answers every preflight itself, and lets pages of the origins read next's replies. Without any
// origin it returns next, so that functions answer for themselves.
func Allow(origins []Origin, next http.Handler) http.Handler {
	if len(origins) == 0 {
		return next
	}
	options := cors.Options{
		AllowedMethods: []string{
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
		},
		AllowedHeaders: []string{"*"},
		// The wildcard is for a function's own headers.
		ExposedHeaders:      []string{"Retry-After", "X-Call-Id", "*"},
		AllowPrivateNetwork: true,
		MaxAge:              preflightMaxAge,
	}
	for _, origin := range origins {
		options.AllowedOrigins = append(options.AllowedOrigins, string(origin))
	}
	return cors.New(options).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The proxy keeps a header that is set, even to no value, in place of the replica's. Model servers allow any origin.
		header := w.Header()
		for _, name := range ownHeaders {
			if header[name] == nil {
				header[name] = []string{}
			}
		}
		next.ServeHTTP(w, r)
	}))
}
