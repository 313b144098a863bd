package bench_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// BenchmarkLimits goes past every limit at once, with the provider in a cgroup of the chart's 1 GiB. The target is
// refusals, and no kill. Whichever load comes first takes the memory, so both orders are run.
func BenchmarkLimits(b *testing.B) {
	const limit = 1 << 30
	for _, first := range []string{"bodies", "streams"} {
		b.Run(first+"-first", func(b *testing.B) {
			group := newCgroup(b, limit)
			p := harness.StartLocal(b, group.confine(binaries), b.TempDir())
			p.MustDeploy(b, p.Function("open", "faas-slice/openai-model=open", "com.openfaas.scale.min=2"))
			p.MustDeploy(b, p.Function("busy", "faas-slice/openai-model=busy", "max_inflight=1"))
			p.AwaitReady(b, "open", 2)
			p.AwaitReady(b, "busy", 1)
			fillLogs(b, p)
			fillPrefixIndex(b, p)

			ctx, hangUp := context.WithCancel(b.Context())
			defer hangUp()
			c := &crowd{ctx: ctx, address: strings.TrimPrefix(p.URL, "http://"), password: p.Password, answers: map[string]int{}}
			peak := group.watch(ctx)
			loads := []func(){c.sendBodiesAndHeads, func() { c.openStreams(7000) }}
			if first == "streams" {
				slices.Reverse(loads)
			}
			loads = append(loads, func() { c.openStreams(4000) })
			for _, load := range loads {
				load()
				c.awaitAccepted()
				time.Sleep(5 * time.Second)
			}
			hangUp()
			c.callers.Wait()

			for _, answer := range slices.Sorted(maps.Keys(c.answers)) {
				fmt.Printf("| %s | %d |\n", answer, c.answers[answer])
			}
			process, withSockets := peak()
			report(b, map[string]float64{"peak-MiB": float64(process >> 20), "with-sockets-MiB": float64(withSockets >> 20)})
			if kills := group.kills(); kills > 0 || withSockets > limit {
				b.Fatalf("the kernel killed %d processes, and the peak with socket buffers is %d MiB", kills, withSockets>>20)
			}
			harness.Eventually(b, func() error {
				_, err := p.TryCall(b.Context(), "open")
				return err
			})
		})
	}
}

// fillLogs has replicas print 100 MiB.
func fillLogs(b *testing.B, p *harness.Local) {
	const lineKiB = 40
	for i := range 5 {
		name := fmt.Sprint("loud", i)
		p.MustDeploy(b, p.Function(name))
		for range 20 << 10 / lineKiB {
			p.Do(b, http.MethodGet, "/function/"+name+"/print?line="+strings.Repeat("x", lineKiB<<10), "")
		}
	}
}

// fillPrefixIndex sends prompts that have 400,000 different blocks of 128 bytes.
func fillPrefixIndex(b *testing.B, p *harness.Local) {
	for i := range 400_000 / 32 {
		body := fmt.Sprintf(`{"model":"open","prompt":"%-4096d"}`, i)
		if reply := p.Do(b, http.MethodPost, "/v1/completions", body); reply.Status != http.StatusOK {
			b.Fatalf("a prompt got %+v", reply)
		}
	}
}

// crowd is callers that each send one request, and keep their connection until the context ends or they are refused.
type crowd struct {
	ctx               context.Context
	address, password string
	callers           sync.WaitGroup

	mu sync.Mutex // guards answers
	// answers counts the callers by their status and the limit that it names.
	answers map[string]int
}

// sendBodiesAndHeads goes past the limits on waiting calls, on bodies of every route and size, and on heads. It also
// asks for replies that it does not read.
func (c *crowd) sendBodiesAndHeads() {
	post := func(path, headers string, length int) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\n%sContent-Length: %d\r\n\r\n", path, headers, length)
	}
	prompt := func(length int) string {
		body := `{"model":"busy","prompt":"` + strings.Repeat("a", length-28) + `"}`
		return post("/v1/completions", "", len(body)) + body
	}
	// These callers stall one byte before the end of their bodies.
	stalled := func(path, headers string, length int) string {
		return post(path, headers, length) + strings.Repeat(" ", length-1)
	}
	var shortHeaders strings.Builder
	for i := 0; shortHeaders.Len() < 60<<10; i++ {
		fmt.Fprintf(&shortHeaders, "%x:\r\n", i)
	}
	login := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("admin:"+c.password)) + "\r\n"

	c.send(1, "GET /function/busy?sleep=1h HTTP/1.1\r\nHost: x\r\n\r\n")
	c.send(200, "GET /function/open/download?bytes=1e12 HTTP/1.1\r\nHost: x\r\n\r\n")
	c.send(300, stalled("/function/open/upload", "", 1<<20))
	c.send(10, prompt(32<<20))
	c.send(200, prompt(1<<20))
	c.send(50, stalled("/system/functions", login, 2<<20))
	c.send(1100, post("/function/busy", "", 100_000)+strings.Repeat(" ", 100_000))
	c.send(1000, stalled("/v1/completions", "", 64<<10))
	c.send(500, "GET /function/open?sleep=1h HTTP/1.1\r\nHost: x\r\n"+shortHeaders.String()+"\r\n")
	c.send(1000, "GET /function/open HTTP/1.1\r\nHost: x\r\nA: "+strings.Repeat("a", 60<<10))
}

// openStreams makes the calls that take the most memory: those that stream both ways.
func (c *crowd) openStreams(count int) {
	c.send(count/10, "GET /function/open/websocket HTTP/1.1\r\nHost: x\r\nOrigin: http://x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
	c.send(count-count/10, "POST /function/open/duplex HTTP/1.1\r\nHost: x\r\nCookie: "+strings.Repeat("a", 4000)+"\r\n"+
		"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
}

// send starts callers as fast as they can connect.
func (c *crowd) send(callers int, request string) {
	data := []byte(request)
	for range callers {
		conn, err := net.Dial("tcp", c.address)
		if err != nil {
			c.count("No connection")
			continue
		}
		// Small buffers keep the callers' own sockets from using up the machine's memory for TCP.
		_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10)
		_ = conn.(*net.TCPConn).SetReadBuffer(4 << 10)
		context.AfterFunc(c.ctx, func() { _ = conn.Close() })
		c.callers.Go(func() { _, _ = conn.Write(data) }) // A refusal may come before the request's end.
		c.callers.Go(func() { c.count(c.awaitAnswer(conn)) })
	}
}

// awaitAccepted returns once the provider has got to every caller so far, since it accepts connections in order.
func (c *crowd) awaitAccepted() {
	if conn, err := net.Dial("tcp", c.address); err == nil {
		defer conn.Close()
		// Any end of this request will do, even a refusal.
		_, _ = io.WriteString(conn, "GET /healthz HTTP/1.0\r\n\r\n")
		_ = conn.SetDeadline(time.Now().Add(harness.Patience))
		_, _ = io.Copy(io.Discard, conn)
	}
}

var namedLimit = regexp.MustCompile(`--[a-z-]+|open files`)

func (c *crowd) awaitAnswer(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil) //nolint:bodyclose // The connection is closed.
	switch {
	case err != nil && c.ctx.Err() != nil:
		return "Held, with no reply yet"
	case err != nil:
		_ = conn.Close()
		return "Closed with no reply"
	case response.StatusCode < http.StatusBadRequest:
		return "Held, in the middle of its reply"
	}
	defer conn.Close()
	text, _ := io.ReadAll(response.Body) // A refusal that breaks off names no limit.
	return fmt.Sprintf("%d %s", response.StatusCode, namedLimit.Find(text))
}

func (c *crowd) count(answer string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers[answer]++
}
