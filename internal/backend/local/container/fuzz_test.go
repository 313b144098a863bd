package container

import (
	"strings"
	"testing"
)

func FuzzUIDComesFromTheUsersOwnLine(f *testing.F) {
	f.Add("root:x:0:0::/root:/bin/sh\napplication:x:7:7\napp\n")
	f.Fuzz(func(t *testing.T, others string) {
		if strings.Contains("\n"+others, "\napp:") {
			t.Skip("the user's first line counts")
		}
		var (
			engine Engine
			image  Image
		)
		image.Config.User = "app:staff"
		engine.passwdByImage.Store(image.ID, others+"\napp:x:1234:1::/:/bin/sh\n")
		if uid, known := engine.imageUID(image); !known || uid != 1234 {
			t.Fatalf("it gives %d, %v", uid, known)
		}
	})
}

func FuzzEnginesRepliesGiveUsableValues(f *testing.F) {
	f.Add(`[{"IPAM": {"Config": [{"Subnet": "172.17.0.0/16"}]}, "Id": "sha256:ab", "Config": {"Env": ["A=1"]}}]`)
	f.Add(`[{"subnets": [{"subnet": "10.88.0.0/16", "gateway": "10.88.0.1"}]}]`)
	f.Add(`{"host": {"cgroupControllers": ["cpu"], "security": {"rootless": true}}, "SecurityOptions": ["name=rootless"]}`)
	f.Fuzz(func(t *testing.T, reply string) {
		if route, err := parseBridge([]byte(reply)); err == nil && !route.Subnet.Addr().Is4() {
			t.Fatalf("the bridge is %+v", route)
		}
		if value := parseImage([]byte(reply)).Getenv("A"); value != "" && !strings.HasPrefix(strings.TrimSpace(reply), "[") {
			t.Fatalf("a reply that is no list gives the variable %q", value)
		}
		if traits, err := parsePodmanInfo([]byte(reply)); err == nil && !traits.Rootless && traits != (Traits{}) {
			t.Fatalf("Podman as root has %+v", traits)
		}
	})
}
