package container

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestDockerTellsWhetherItIsRootlessOrDesktop(t *testing.T) {
	for info, want := range map[string]Traits{
		`{"SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"], "MemoryLimit": true}`: {Rootless: true, NoCPULimit: true},
		`{"OperatingSystem": "Docker Desktop", "MemoryLimit": true, "CpuCfsQuota": true}`:             {Desktop: true},
	} {
		if got, err := parseDockerInfo([]byte(info)); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", info, got, err)
		}
	}
}

func TestCallerIsRootInsideRootlessDockerAlone(t *testing.T) {
	ours := fmt.Sprintf("--user=%d:%d", os.Geteuid(), os.Getegid())
	for engine, want := range map[*Engine][]string{
		{}:                               {ours},
		{Traits: Traits{Rootless: true}}: {"--user=0:0"},
		{Traits: Traits{Rootless: true}, podman: true}: {ours, "--userns=keep-id"},
	} {
		if got := engine.callerUserFlags(); !slices.Equal(got, want) {
			t.Errorf("%+v gives %q", engine.Traits, got)
		}
	}
}

func TestBridgeIsReadFromEitherEngine(t *testing.T) {
	for network, want := range map[string]string{
		`[{"IPAM": {"Config": [{"Subnet": "172.17.0.0/16"}]}}]`:                                               "172.17.0.1 172.17.0.0/16",
		`[{"IPAM": {"Config": [{"Subnet": "fd00::/64"}, {"Subnet": "10.9.0.7/24", "Gateway": "10.9.0.7"}]}}]`: "10.9.0.7 10.9.0.0/24",
		`[{"subnets": [{"subnet": "10.88.0.0/16", "gateway": "10.88.0.1"}]}]`:                                 "10.88.0.1 10.88.0.0/16",
	} {
		if route, err := parseBridge([]byte(network)); route.Host+" "+route.Subnet.String() != want || err != nil {
			t.Errorf("%s gives %+v, %v", network, route, err)
		}
	}
	if _, err := parseBridge([]byte(`[{"IPAM": {"Config": []}}]`)); err == nil {
		t.Error("a network with no subnet gives a route")
	}
}
