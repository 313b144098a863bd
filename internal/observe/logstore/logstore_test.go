package logstore_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openfaas/faas-provider/logs"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/logstore"
)

const many = 1 << 30

var ref = function.Ref{Name: "f", Namespace: "ns"}

func texts(messages <-chan logs.Message) (all []string) {
	for m := range messages {
		all = append(all, m.Text)
	}
	return all
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first run may leave what it has found dead.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestBudgetIsRealMemoryWhateverTheLinesAndReaders(t *testing.T) {
	const limit = 4 << 20
	for _, length := range []int{0, 33, 4097} {
		before := liveHeap()
		budget := &logstore.Budget{Limit: limit}
		ctx, stop := context.WithCancel(t.Context())
		buffer, text := budget.NewBuffer(ref), strings.Repeat("x", length)
		var readers []<-chan logs.Message
		count := 3 * limit / (64 + length)
		for i := range count {
			buffer.Add("a", time.Now(), text, many)
			if i%(count/20) == 0 {
				readers = append(readers, buffer.Read(ctx, logs.Request{Follow: true}))
			}
		}
		if used := liveHeap() - before; used > limit*11/10 || used < limit*9/10 {
			t.Errorf("lines of %d bytes take %d bytes, under a limit of %d", length, used, limit)
		}
		buffer.Close()
		stop()
		for _, reader := range readers {
			texts(reader)
		}
		if used := budget.Used(); used != 0 {
			t.Errorf("%d bytes are in use after the end", used)
		}
	}
}

func TestChattyFunctionsShareWhatAQuietOneLeaves(t *testing.T) {
	budget := &logstore.Budget{Limit: 100_000}
	var kept []int
	buffers := []*logstore.Buffer{budget.NewBuffer(ref), budget.NewBuffer(ref), budget.NewBuffer(ref)}
	for i, count := range []int{100, 5000, 5000} {
		for range count {
			buffers[i].Add("a", time.Now(), "thirty-two bytes take ninety-six", many)
		}
	}
	for _, buffer := range buffers {
		kept = append(kept, len(buffer.Messages()))
	}
	if kept[0] != 100 || min(kept[1], kept[2]) != 470 {
		t.Errorf("they keep %v lines", kept)
	}
}

func TestSlowReaderIsToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buffer := logstore.NewBudget().NewBuffer(ref)
		buffer.Add("a", time.Now(), "0", 2)
		buffer.Add("a", time.Now(), "1", 2)
		follower, once := buffer.Read(t.Context(), logs.Request{Follow: true}), buffer.Read(t.Context(), logs.Request{})
		synctest.Wait()
		for i := 2; i < 7; i++ {
			buffer.Add("a", time.Now(), fmt.Sprint(i), 2)
		}
		buffer.Close()
		if got := texts(follower); !slices.EqualFunc(got, []string{"0", "dropped 4 lines", "5", "6"}, strings.Contains) {
			t.Errorf("the follower got %q", got)
		}
		if got := texts(once); !slices.EqualFunc(got, []string{"0", "dropped 1 lines"}, strings.Contains) {
			t.Errorf("the other reader got %q", got)
		}
	})
}

// Each byte of a script adds a line to one of two buffers, which are then merged and read.
func FuzzMergedBuffersGiveTheLatestLinesInOrder(f *testing.F) {
	f.Add([]byte{0, 1, 1, 0, 0, 1}, uint8(4), uint8(1))
	f.Fuzz(func(t *testing.T, script []byte, keep, tail uint8) {
		budget := logstore.NewBudget()
		buffers := []*logstore.Buffer{budget.NewBuffer(ref), budget.NewBuffer(ref)}
		for i, which := range script {
			buffers[which%2].Add(fmt.Sprint(which%2), time.Unix(int64(i), 0), fmt.Sprint(i), int(keep))
		}
		buffers[0].Merge(buffers[1], int(keep))
		var all, ofSecond []string
		for i := max(len(script)-int(keep), 0); i < len(script); i++ {
			all = append(all, fmt.Sprint(i))
			if script[i]%2 == 1 {
				ofSecond = append(ofSecond, fmt.Sprint(i))
			}
		}
		got := texts(buffers[0].Read(t.Context(), logs.Request{Instance: "1", Tail: int(tail) + 1}))
		if want := ofSecond[max(len(ofSecond)-int(tail)-1, 0):]; !slices.Equal(got, want) {
			t.Errorf("one replica's tail is %q, and not %q", got, want)
		}
		drained := buffers[0].Drain(t.Context())
		buffers[0].Close()
		if got := texts(drained); !slices.Equal(got, all) || budget.Used() != 0 {
			t.Errorf("the lines are %q, and not %q; %d bytes stay in use", got, all, budget.Used())
		}
	})
}
