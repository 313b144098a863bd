package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
)

// Spawn runs a program until the context ends, which must be no later than the test does, and returns its process ID.
// The program gets a session of its own, as our replicas do, since Linux shares the cores out by session. If the program
// ends early, the test fails with the end of its output.
func Spawn(ctx context.Context, t testing.TB, env []string, name string, args ...string) (pid int) {
	t.Helper()
	output, err := os.CreateTemp(t.TempDir(), "output")
	Must(t, err)
	defer output.Close()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	Must(t, cmd.Start())
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		if err := cmd.Wait(); ctx.Err() == nil {
			text, _ := os.ReadFile(output.Name()) // The test fails with or without the text.
			t.Errorf("%s has ended: %v\n%s", name, err, text[max(len(text)-2000, 0):])
		}
	}()
	return cmd.Process.Pid
}

var hostsGivenOut atomic.Uint32

// FreeAddresses returns loopback addresses that have one port and an IP address each, as a function's pods have. An IP
// address is given out once, so no connection of this process's children can take the port before its server does.
func FreeAddresses(t testing.TB, count int) (addresses []string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	for range count {
		n := hostsGivenOut.Add(1)
		addresses = append(addresses, fmt.Sprintf("127.1.%d.%d:%d", n/250, 1+n%250, listener.Addr().(*net.TCPAddr).Port))
	}
	return addresses
}
