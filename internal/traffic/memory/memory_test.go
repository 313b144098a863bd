package memory

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

func TestEachShareLeavesRoomForTheNext(t *testing.T) {
	budget := NewBodyBudget(8<<20, "body-memory", nil)
	for _, share := range []Share{Optional, Large, Medium, Small} {
		granted := 0
		for budget.Take(1<<20, share) == nil {
			granted++
		}
		if granted == 0 || budget.Used() != int64(share)<<20 {
			t.Errorf("the share %d got %d MiB, and %d bytes are used", share, granted, budget.Used())
		}
	}
	buffer := budget.NewBuffer()
	if buffer.Grow(freeBuffer, Optional) != nil || buffer.Grow(freeBuffer+1, Small) == nil {
		t.Error("in a full budget, a buffer does not grow to exactly the free size")
	}
	buffer.Overdraw(make([]byte, 2*freeBuffer))
	buffer.Release()
	buffer.Release()
	if budget.Used() != budget.Limit() {
		t.Errorf("after a release, %d bytes are used", budget.Used())
	}
}

func TestGuardRefusesWhileMemoryIsShortButNotTheFirstCalls(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	synctest.Test(t, func(t *testing.T) {
		const limit = 10 << 30
		sockets := int64(limit * 0.7)
		guard := NewGuard(limit, func() int64 { return sockets })
		if soft := debug.SetMemoryLimit(-1); soft != 8<<30 {
			t.Errorf("the soft limit is %d", soft)
		}
		for range alwaysAdmitted {
			if err := guard.Admit(); err != nil {
				t.Fatal(err)
			}
		}
		if err := guard.Admit(); err == nil || !strings.Contains(err.Error(), "--memory-limit") || debug.SetMemoryLimit(-1) != limit/4 {
			t.Errorf("the next call got %v, and the soft limit is %d", err, debug.SetMemoryLimit(-1))
		}
		sockets = 0
		time.Sleep(sampleEvery)
		if err := guard.Admit(); err != nil {
			t.Errorf("with memory free again, a call got %v", err)
		}
		sockets = limit
		time.Sleep(sampleEvery)
		if NewBodyBudget(DefaultBodies, "body-memory", guard).Take(1, Large) == nil {
			t.Error("an open call got more memory")
		}
	})
}

func TestSoftLimitRisesAgainOnceACrowdHasLeft(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	guard := NewGuard(10<<30, func() int64 { return 5 << 30 })
	const crowd = alwaysAdmitted + 1
	for range crowd {
		if err := guard.Admit(); err != nil {
			t.Fatal(err)
		}
	}
	during := debug.SetMemoryLimit(-1)
	for range crowd {
		guard.Leave()
	}
	if after := debug.SetMemoryLimit(-1); during != 3<<30 || after != 8<<30 {
		t.Errorf("the soft limit was %d with the crowd, and is %d after it", during, after)
	}
}

func TestGuardKeepsALowerSoftLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	NewGuard(10<<30, nil)
	if soft := debug.SetMemoryLimit(-1); soft != 1<<30 {
		t.Errorf("the soft limit is %d", soft)
	}
}

func TestLowestLimitOfTheCgroupsIsFound(t *testing.T) {
	const v1, v2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
	for _, c := range []struct {
		files          map[string]string
		limit, sockets int64
	}{
		{},
		{files: map[string]string{"proc/self/cgroup": "0::/\n", v2 + "memory.max": "max\n"}},
		{files: map[string]string{"proc/self/cgroup": "4:memory:/\n", v1 + "memory.limit_in_bytes": "9223372036854771712\n"}},
		{map[string]string{
			"proc/self/cgroup": "0::/a/b/c\n", v2 + "a/b/c/memory.max": "max\n", v2 + "a/b/memory.max": "100\n", v2 + "a/memory.max": "200\n",
			v2 + "a/b/memory.stat": "anon 5\nsock 7\n",
		}, 100, 7},
		{map[string]string{
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc\n0::/\n", v1 + "memory.limit_in_bytes": "300\n",
			v1 + "memory.kmem.tcp.usage_in_bytes": "9\n",
		}, 300, 9},
	} {
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := FindCgroup(root); got.Limit != c.limit || got.SocketBytes() != c.sockets {
			t.Errorf("%+v gave %d and %d", c, got.Limit, got.SocketBytes())
		}
	}
}

func TestLargeHeadsShareABudgetAndSmallOnesAlwaysPass(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	refuse := func(conn net.Conn, reason string) {
		_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\n\r\n"+reason)
		_ = conn.Close()
	}
	server.Listener = LimitHeads(server.Config, 64<<10, refuse)(server.Listener)
	budget := server.Listener.(*headListener).budget
	server.Start()
	t.Cleanup(server.Close)
	send := func(request string) net.Conn {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.WriteString(conn, request) // A refusal may come before the request's end.
		return conn
	}
	expect := func(conn net.Conn, statuses ...int) {
		t.Helper()
		replies := bufio.NewReader(conn)
		for _, status := range statuses {
			response, err := http.ReadResponse(replies, nil)
			if err != nil {
				t.Fatal(err)
			}
			text, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if response.StatusCode != status || status != 200 && !strings.Contains(string(text), "--header-memory") {
				t.Errorf("got %d %s, and not %d", response.StatusCode, text, status)
			}
		}
	}
	awaitUsed := func(least, most int64) {
		t.Helper()
		for start := time.Now(); budget.Used() < least || budget.Used() > most; time.Sleep(time.Millisecond) {
			if time.Since(start) > 30*time.Second {
				t.Fatalf("%d bytes are used", budget.Used())
			}
		}
	}
	const start = "POST / HTTP/1.1\r\nHost: x\r\n"
	large, manyLines := start+"A: "+strings.Repeat("a", 60<<10)+"\r\n", start+strings.Repeat("a:\r\n", 500)+"\r\n"

	unfinished := send(large)
	awaitUsed(50<<10, 64<<10)
	expect(send(large+"\r\n"), 503)
	expect(send(manyLines), 503)
	expect(send(start+"\r\n"+manyLines), 200, 503)
	expect(send(fmt.Sprintf("%sContent-Length: 100000\r\n\r\n%s", start, strings.Repeat("a\n", 50_000))), 200)
	_ = unfinished.Close()
	awaitUsed(0, 0)
	expect(send(large+"\r\n"+large+"\r\n"), 200, 200)
	awaitUsed(0, 0)
}

// FuzzHeadScanner checks that a head's cost does not depend on where it is split, and covers all that Go's server parses.
func FuzzHeadScanner(f *testing.F) {
	f.Add("\r\nGET / HTTP/1.1\r\nHost: x\r\nA: b\r\n c\n\r\nbody\n", uint8(0))
	f.Add("GET / HTTP/1.1\nHost: x\n\n", uint8(3))
	f.Fuzz(func(t *testing.T, data string, size uint8) {
		var whole, split headScanner
		whole.scan([]byte(data))
		for piece := range slices.Chunk([]byte(data), 1+int(size)) {
			split.scan(piece)
		}
		if whole != split {
			t.Fatalf("whole it gives %+v, and split %+v", whole, split)
		}
		source := strings.NewReader(data)
		reader := bufio.NewReader(source)
		if _, err := http.ReadRequest(reader); err == nil {
			head := data[:len(data)-source.Len()-reader.Buffered()]
			if want := len(head) + lineCost*strings.Count(head, "\n"); !whole.ended || whole.cost != int64(want) {
				t.Errorf("it gives %+v, and not the cost %d", whole, want)
			}
		}
	})
}
