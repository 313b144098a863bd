package agent

import (
	"strings"
	"testing"

	"github.com/google/uuid"
)

func FuzzCgroupNamesAPodByItsUIDOrNothing(f *testing.F) {
	f.Add("0::/kubepods.slice/kubepods-pod0a1b2c3d_0000_1111_2222_333344445555.slice/cri-containerd-ab.scope\n")
	f.Add("4:memory:/kubepods/pod0a1b2c3d-0000-1111-2222-333344445555/ab\n1:name=systemd:/\n")
	f.Fuzz(func(t *testing.T, text string) {
		found := parseCgroup(text)
		if found == (container{}) {
			return
		}
		if uuid.Validate(string(found.pod)) != nil || found.cgroup == "" || strings.ContainsAny(found.cgroup, "/\n") {
			t.Fatalf("it gives %+v", found)
		}
	})
}
