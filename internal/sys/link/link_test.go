package link

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (near, far *Link) {
	t.Helper()
	near, end, err := Pair()
	must(t, err)
	far, err = Open(end)
	must(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestMessageOfAnySizeArrivesWithItsFiles(t *testing.T) {
	near, far := pair(t)
	for _, size := range []int{0, maxInline - 2, maxInline - 1, 8 << 20} {
		output, input, err := os.Pipe()
		must(t, err)
		sent := strings.Repeat("x", size)
		must(t, errors.Join(near.Send(sent, input), input.Close()))
		var got string
		files, err := far.Receive(&got)
		if err != nil || got != sent || len(files) != 1 {
			t.Fatalf("%d bytes came as %d, with %d files and %v", size, len(got), len(files), err)
		}
		_, err = files[0].WriteString("through")
		must(t, err)
		CloseAll(files)
		if text, err := io.ReadAll(output); string(text) != "through" {
			t.Errorf("the pipe gave %q, %v", text, err)
		}
	}
}

func TestMessagesOutlastTheirSenderEvenIfItLeftSomeUnread(t *testing.T) {
	near, far := pair(t)
	must(t, errors.Join(far.Send("unread"), near.Send("last"), near.Close()))
	var got string
	if _, err := far.Receive(&got); err != nil || got != "last" {
		t.Errorf("the last message came as %q, %v", got, err)
	}
	if _, err := far.Receive(&got); !errors.Is(err, io.EOF) {
		t.Errorf("the end came as %v", err)
	}
}

func TestReceiverThatIsOutOfFilesIsToldAndGoesOn(t *testing.T) {
	near, far := pair(t)
	must(t, errors.Join(near.Send("first", os.Stdin), near.Send("second")))
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	var first, second string
	_, firstErr := far.Receive(&first)
	_, secondErr := far.Receive(&second)
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if !errors.Is(firstErr, ErrFilesLost) || first != "first" || secondErr != nil || second != "second" {
		t.Errorf("it got %q with %v, and %q with %v", first, firstErr, second, secondErr)
	}
}
