package logqueue_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
)

func notice(dropped uint64) []byte { return fmt.Appendf(nil, "dropped %d\n", dropped) }

func TestEveryLineIsWrittenOrCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		queue := logqueue.New(writer, notice)
		log := queue.Logger().With("replica", "a")
		const relayed = 2000
		for range relayed {
			log.InfoContext(logqueue.RelayContext, strings.Repeat("x", 4000))
		}
		log.Warn("trouble")
		start := time.Now()
		queue.Flush(time.Second)
		if waited := time.Since(start); waited != time.Second {
			t.Errorf("with no reader, the flush took %s", waited)
		}

		go func() {
			queue.Flush(time.Hour)
			_ = writer.Close()
		}()
		all, _ := io.ReadAll(reader)
		dropped, written := queue.Dropped(logqueue.Relayed), bytes.Count(all, []byte("x replica=a\n"))
		if dropped == 0 || int(dropped)+written != relayed || bytes.Count(all, notice(dropped)) != 1 {
			t.Errorf("%d lines were written and %d dropped; the output ends with %q", written, dropped, all[len(all)-100:])
		}
		if !bytes.Contains(all, []byte("trouble")) {
			t.Error("the process's own line was crowded out")
		}
	})
}

// disk takes as many bytes as it has room for.
type disk struct {
	text []byte
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	d.text, d.room = append(d.text, p[:n]...), d.room-n
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestOutputGoesOnAfterAFailedWrite(t *testing.T) {
	out := &disk{room: 6}
	queue := logqueue.New(out, notice)
	say := func(line string) error {
		_, err := fmt.Fprintln(queue, line)
		queue.Flush(time.Minute)
		return err
	}
	if err := errors.Join(say("one"), say("two")); err != nil {
		t.Fatal(err)
	}
	if err := say("three"); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("the write after a failure gave %v", err)
	}
	out.room = 100
	_ = say("four")
	if got := string(out.text); got != "one\ntw\nfour\ndropped 2\n" {
		t.Errorf("the output is %q", got)
	}
}
