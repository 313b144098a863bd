// Testfn is the function that the tests deploy, as a host process and in a pod.
//
// A call answers with what it saw, after ?burn=MILLISECONDS of CPU and ?sleep=DURATION, and with ?status=CODE.
// ?gpu=MILLISECONDS works on a simulated GPU, ?serial makes it wait for its turn, and ?exit=CODE ends the process.
// The paths in paths.go do other things, and those in sleepmode.go park and wake it. A call with the header of
// package dialect is answered as a model server would.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/dialect"
	"github.com/faas-slice/faas-slice/test/internal/echo"
)

func main() {
	var (
		startAfter = flag.Duration("start-after", 0, "listen only after this long")
		readyAfter = flag.Duration("ready-after", 0, "answer /ready with 503 for this long")
		crash      = flag.Bool("crash", false, "exit with code 3 at once")
		panics     = flag.Bool("panic", false, "panic at once")
		stubborn   = flag.Bool("stubborn", false, "ignore SIGTERM")
		stray      = flag.Bool("stray", false, "drop the MPS pipe directory from the environment")
		children   = flag.Bool("children", false, "start a child that has left the session, and one with no environment")
		limit      = flag.Int("limit", 0, "turn calls away beyond this many at once, as a watchdog does")
		listen     = flag.String("listen", "", "listen here, in place of $port or 8080")
		hog        = flag.Bool("hog", false, "take host memory until it is killed")
		gpuFull    = flag.Bool("gpu-full", false, "after -start-after, fail as PyTorch does when an allocation is refused")
		refused    = flag.String("refused", "", "fail as PyTorch does when MPS is not ready, at every other start; this path, below any cache, tells them apart")
		download   = flag.Bool("download", false, "put weights in the cache, unless they are there")
		idle       = flag.Bool("idle", false, "be such a child")
	)
	// Flags also come in a variable, which leaves faas-slice/args to the tests of that. Children do not inherit it.
	_ = flag.CommandLine.Parse(append(strings.Fields(os.Getenv("TESTFN_FLAGS")), os.Args[1:]...))
	_ = os.Unsetenv("TESTFN_FLAGS")
	if *stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	switch {
	case *crash:
		fmt.Println("the weights are missing")
		os.Exit(3)
	case *panics:
		panic("address already in use")
	case *hog:
		for kept := [][]byte{}; len(kept) < 512; {
			kept = append(kept, bytes.Repeat([]byte{1}, 1<<20))
		}
	case *refused != "":
		mark := filepath.Join(os.Getenv("FAAS_SLICE_CACHE_DIR"), *refused)
		if os.Remove(mark) != nil && os.Mkdir(mark, 0o700) == nil {
			log.Fatal("RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 807: MPS server is not ready to accept new MPS client requests")
		}
	case *download:
		if weights := filepath.Join(os.Getenv("XDG_CACHE_HOME"), "weights"); syscall.Access(weights, syscall.F_OK) != nil {
			if err := os.WriteFile(weights, []byte(time.Now().String()), 0o600); err != nil {
				log.Fatal(err)
			}
		}
	case *idle:
		time.Sleep(10 * time.Minute)
		return
	case *stray:
		_ = os.Unsetenv("CUDA_MPS_PIPE_DIRECTORY")
		log.Fatal(syscall.Exec(os.Args[0], os.Args[:1], os.Environ()))
	}
	var childPIDs []int
	if *children {
		childPIDs = startChildren()
	}

	started := time.Now()
	time.Sleep(*startAfter)
	if *gpuFull {
		log.Fatal("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB.\nEngine process failed to start.")
	}
	address := ":8080"
	if port := os.Getenv("port"); port != "" {
		address = "127.0.0.1:" + port
	}
	listener, err := net.Listen("tcp", cmp.Or(*listen, address))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	var inflight atomic.Int64
	log.Fatal(http.Serve(hangingListener{listener}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		blockIfHung()
		defer inflight.Add(-1)
		switch calls := inflight.Add(1); {
		case *limit > 0 && calls > int64(*limit):
			w.Header().Set("X-OpenFaaS-Internal", "faas-middleware")
			w.WriteHeader(http.StatusTooManyRequests)
		case r.URL.Path == "/ready" && time.Since(started) < *readyAfter:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.Header.Get(dialect.Header) != "":
			dialect.Serve(w, r)
		case os.Getenv("STORES_RESPONSES") != "" && strings.HasPrefix(r.URL.Path, "/v1/responses"):
			responses.ServeHTTP(w, r)
		case paths[r.URL.Path] != nil:
			paths[r.URL.Path](w, r)
		default:
			answer(w, r, childPIDs, started)
		}
	})))
}

func startChildren() []int {
	daemon, bare := exec.Command(os.Args[0], "-idle"), exec.Command(os.Args[0], "-idle")
	daemon.SysProcAttr, bare.Env = &syscall.SysProcAttr{Setsid: true}, []string{}
	var pids []int
	for _, child := range []*exec.Cmd{daemon, bare} {
		if err := child.Start(); err != nil {
			log.Fatal(err)
		}
		pids = append(pids, child.Process.Pid)
	}
	return pids
}

// instance tells this process from every other replica.
func instance() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s/%d", host, os.Getpid())
}

func answer(w http.ResponseWriter, r *http.Request, children []int, began time.Time) {
	uptime, wasParked := time.Since(began), isParked()
	query := r.URL.Query()
	body, _ := io.ReadAll(r.Body)
	if code, err := strconv.Atoi(query.Get("exit")); err == nil {
		os.Exit(code)
	}
	if query.Has("serial") {
		model.turn <- struct{}{}
		defer func() { <-model.turn }()
	}
	burn(number(r, "burn"))
	held := useGPU(number(r, "gpu"))
	if pause, err := time.ParseDuration(query.Get("sleep")); err == nil {
		time.Sleep(pause)
	}
	if status, err := strconv.Atoi(query.Get("status")); err == nil {
		w.WriteHeader(status)
	}
	reply := echo.Reply{
		Instance: instance(), PID: os.Getpid(), UID: os.Getuid(), Children: children, Uptime: uptime,
		Began: began, Held: held, Parked: wasParked || isParked(),
		Args: flag.Args(), Method: r.Method, URI: r.RequestURI, Header: r.Header, Body: string(body), Env: map[string]string{},
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		reply.Env[name] = value
	}
	_ = json.NewEncoder(w).Encode(reply)
}
