package main

import (
	"fmt"
	"io"
	"net/http"
)

var nextToken = make(chan struct{})

// streamTokens sends ?count= events, each only once /next asks for it. A proxy that holds one back stalls the stream for good.
func streamTokens(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for i := 0; http.NewResponseController(w).Flush() == nil && i < int(number(r, "count")); i++ {
		select {
		case <-nextToken:
			fmt.Fprintf(w, "data: %d\n\n", i)
		case <-r.Context().Done():
			return
		}
	}
}

func releaseToken(_ http.ResponseWriter, r *http.Request) {
	select {
	case nextToken <- struct{}{}:
	case <-r.Context().Done():
	}
}
