package proxy

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxRelayBeforeReuse is the longest that relaying a reply's body may take if its connection is to be reused. A replica
// counts a connection as idle from when it wrote the last byte, which a slow caller may get seconds later.
const maxRelayBeforeReuse = 250 * time.Millisecond

// mayReuseConn reports whether the replica can be relied on to take another call on the connection after this reply.
func (x *exchange) mayReuseConn(response *http.Response) bool {
	// A server's parser may have stopped at an offer to upgrade, even though the server has declined it.
	if response.Close || mayCloseUnannounced(response) || upgradeOffer(x.r) != "" {
		return false
	}
	return x.relayBegan.IsZero() || time.Since(x.relayBegan) < maxRelayBeforeReuse
}

// mayCloseUnannounced reports whether a replica may close the connection after this reply without having said so. The
// next call on the connection would be lost, since a call that may have run is never sent again.
func mayCloseUnannounced(response *http.Response) bool {
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusRequestTimeout, http.StatusLengthRequired, http.StatusRequestEntityTooLarge,
		http.StatusRequestURITooLong, http.StatusExpectationFailed, http.StatusRequestHeaderFieldsTooLarge:
		// The server may not have read the request to its end, and then cannot find the start of the next.
		return true
	}
	// uvicorn closes once a handler has raised an exception, and llama.cpp after an event stream.
	return response.StatusCode >= http.StatusInternalServerError ||
		strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") ||
		keepsAliveBriefly(response.Header["Keep-Alive"])
}

// keepsAliveBriefly reports whether a Keep-Alive header says that the server closes an idle connection before the proxy
// would, or takes no further call on it.
func keepsAliveBriefly(values []string) bool {
	for _, value := range values {
		for parameter := range strings.SplitSeq(value, ",") {
			name, text, _ := strings.Cut(strings.TrimSpace(parameter), "=")
			number, err := strconv.ParseFloat(text, 64)
			if err != nil {
				continue
			}
			if strings.EqualFold(name, "timeout") && number <= idleTimeout.Seconds() ||
				strings.EqualFold(name, "max") && number < 1 {
				return true
			}
		}
	}
	return false
}
