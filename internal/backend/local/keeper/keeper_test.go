package keeper

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

func connect(t *testing.T, k *Keeper) *Client {
	t.Helper()
	connection, err := k.Connect()
	if err != nil {
		t.Fatal(err)
	}
	client, err := NewClient(connection)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestChildThatExitsBetweenTwoClientsKeepsItsOutputAndItsCode(t *testing.T) {
	var k Keeper
	first := connect(t, &k)
	// The variable is too large for a packet, and is not UTF-8.
	value := strings.Repeat("x", 100<<10) + "\xff"
	child, err := first.Start("f", Command{
		Path: "/bin/sh", Args: []string{"sh", "-c", `echo "${V##*x}"; exit 7`}, Env: []string{"V=" + value},
	})
	if err != nil {
		t.Fatal(err)
	}
	<-child.Exited()
	child.Leave()
	first.Close()

	second := connect(t, &k)
	child, err = second.Adopt("f")
	if err != nil {
		t.Fatal(err)
	}
	var printed []string
	child.ReadOutput(lines.Sink{OnLine: func(line string) { printed = append(printed, line) }}, []byte("unfinished "))
	<-child.Exited()
	child.Release()
	if !slices.Equal(printed, []string{"unfinished \xff"}) || child.ExitStatus().Code != 7 {
		t.Errorf("it printed %q, and ended with %+v", printed, child.ExitStatus())
	}
	if _, err := second.Adopt("f"); err == nil {
		t.Error("a released child is still kept")
	}
}

func TestFailedStartKeepsItsErrno(t *testing.T) {
	if _, err := connect(t, &Keeper{}).Start("f", Command{Path: "/no/such/program"}); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("the error is %v", err)
	}
}
