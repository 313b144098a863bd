package main

import (
	"fmt"
	"io"
	"net/http"
	"time"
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

// streamFor sends a line at once and four more a second, for so many ?seconds. Its last line is "end", or "parked" if
// the process was parked meanwhile.
func streamFor(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Instance", instance())
	end, last := time.Now().Add(time.Duration(number(r, "seconds")*float64(time.Second))), "end"
	for over := false; !over; time.Sleep(min(time.Until(end), time.Second/4)) {
		over = !time.Now().Before(end)
		if isParked() {
			last = "parked"
		}
		fmt.Fprintln(w, "token")
		if http.NewResponseController(w).Flush() != nil {
			return
		}
	}
	fmt.Fprintln(w, last)
}
