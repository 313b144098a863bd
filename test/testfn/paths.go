package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/websocket"
)

var sick atomic.Bool

var paths = map[string]http.HandlerFunc{
	"/instant": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") },
	"/print":   func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.FormValue("line")) },
	"/sicken":  func(http.ResponseWriter, *http.Request) { sick.Store(true) },
	"/health": func(w http.ResponseWriter, _ *http.Request) {
		if sick.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	},
	"/worker": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		w.Header().Set("Service-Worker-Allowed", "/")
	},
	"/redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
	"/redirect-to-self": func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+r.Host+"/instant", http.StatusTemporaryRedirect)
	},
	"/read": func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(os.ExpandEnv(r.FormValue("path")))
		report(w, err)
		_, _ = w.Write(data)
	},
	// write makes a file of so many ?bytes, with none of them in its own memory.
	"/write": func(w http.ResponseWriter, r *http.Request) {
		file, err := os.Create(os.ExpandEnv(r.FormValue("path")))
		for piece, left := make([]byte, 1<<20), int(number(r, "bytes")); err == nil && left > 0; left -= len(piece) {
			_, err = file.Write(piece[:min(left, len(piece))])
		}
		report(w, cmp.Or(err, file.Close()))
	},
	// fetch gets a ?url, and answers with its status and body.
	"/fetch": func(w http.ResponseWriter, r *http.Request) {
		dialer := &net.Dialer{Timeout: 3 * time.Second}
		client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
		response, err := client.Get(os.ExpandEnv(r.FormValue("url")))
		if report(w, err); err == nil {
			defer response.Body.Close()
			fmt.Fprint(w, response.StatusCode, " ")
			_, _ = io.Copy(w, response.Body)
		}
	},
	"/upload": func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	},
	"/download": func(w http.ResponseWriter, r *http.Request) {
		for piece, left := make([]byte, 64<<10), int(number(r, "bytes")); left > 0; left -= len(piece) {
			_, _ = w.Write(piece[:min(left, len(piece))])
		}
	},
	// duplex sends each piece of the body back as it comes.
	"/duplex": func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for piece := make([]byte, 1024); control.Flush() == nil; {
			n, err := r.Body.Read(piece)
			if _, _ = w.Write(piece[:n]); err != nil {
				return
			}
		}
	},
	"/websocket": websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }).ServeHTTP,
	"/v1/tokens": streamTokens,
	"/v1/open":   allowEveryOrigin,
	"/sleep":     sleeper.sleep,
	"/wake_up":   sleeper.wake,
	"/wake-self": sleeper.wakeSelf,
	"/stream":    streamFor,
	"/hang":      hang,
	"/next":      releaseToken,
	"/tune":      model.tune,
	"/work":      model.work,
}

func burn(ms float64) {
	for end := time.Now().Add(time.Duration(ms) * time.Millisecond); time.Now().Before(end); {
		continue
	}
}

func report(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
	}
}

func number(r *http.Request, name string) float64 {
	value, _ := strconv.ParseFloat(r.URL.Query().Get(name), 64)
	return value
}

// serial serves one call at a time, in order of arrival, for the benchmarks.
type serial struct {
	// turn is held by the call that is being served, and guards the rest.
	turn chan struct{}
	// A call takes ms times its size, and slowBy times that for 2 s in every 4.
	ms, slowBy float64
}

var model = &serial{turn: make(chan struct{}, 1)}

func (s *serial) tune(_ http.ResponseWriter, r *http.Request) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.ms, s.slowBy = number(r, "ms"), number(r, "slowBy")
}

func (s *serial) work(_ http.ResponseWriter, r *http.Request) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	ms := s.ms * number(r, "size")
	if s.slowBy > 0 && time.Now().Unix()%4 < 2 {
		ms *= s.slowBy
	}
	// time.Sleep overshoots by up to a millisecond, which is a tenth of the shortest call.
	left := syscall.NsecToTimespec(int64(ms * float64(time.Millisecond)))
	for errors.Is(syscall.Nanosleep(&left, &left), syscall.EINTR) {
		continue
	}
}
