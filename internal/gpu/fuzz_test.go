package gpu

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// cannedControl answers each command with the text under the command's first word.
type cannedControl struct {
	Control
	replies map[string]string
}

func (c cannedControl) Ask(_ context.Context, _ Daemon, command string) (string, error) {
	return c.replies[strings.Fields(command)[0]], nil
}

func FuzzMPSRepliesGiveOnlyRealPIDsAndStates(f *testing.F) {
	f.Add("12\n13", "100\n101", "ACTIVE")
	f.Add("12", "Server 12 not found", "Server 12 not found")
	f.Fuzz(func(t *testing.T, servers, clients, status string) {
		mps := MPS{Control: cannedControl{replies: map[string]string{
			"get_server_list": servers, "get_client_list": clients, "get_server_status": status,
		}}}
		found, _ := mps.Clients(t.Context())
		for client, server := range found {
			if !strings.Contains(clients, strings.TrimPrefix(fmt.Sprint(client), "-")) ||
				!strings.Contains(servers, strings.TrimPrefix(fmt.Sprint(server), "-")) {
				t.Fatalf("it found client %d of server %d", client, server)
			}
		}
		states, _ := mps.Servers(t.Context())
		for _, state := range states {
			if !slices.Contains([]ServerState{ServerUnknown, ServerInitializing, ServerActive, ServerFault}, state) {
				t.Fatalf("a server is %q", state)
			}
		}
	})
}

func FuzzNoEarlierLogHidesAServersExit(f *testing.F) {
	f.Add("[2030-01-01 Control 1] NEW UI\n[2030-01-01 Control 1] Cmd:get_server_list")
	f.Add("[x] Starting control daemon\n[x] NEW SERVER 5: Ready\n[x] Server 5 exited with status 0")
	f.Fuzz(func(t *testing.T, earlier string) {
		if len(earlier) > 100_000 {
			t.Skip("only the end of a long log is read")
		}
		d := Daemon{UUID: "GPU-0", Root: t.TempDir()}
		const exit = "Server 77 exited with status 1"
		if err := os.MkdirAll(d.Logs(), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(d.LogFile(), []byte(earlier+"\n[2030-01-01 Control 1] "+exit+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if last := d.LastLogLines(3); d.lastFailedServerPID() != "77" || len(last) > 3 || last[len(last)-1] != exit {
			t.Fatalf("the log ends with %q", last)
		}
	})
}
