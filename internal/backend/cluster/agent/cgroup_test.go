package agent

import "testing"

func TestPodIsFoundInEachCgroupLayout(t *testing.T) {
	const uid, underscored = "0a1b2c3d-0000-1111-2222-333344445555", "0a1b2c3d_0000_1111_2222_333344445555"
	for text, want := range map[string]container{
		"12:memory:/kubepods/besteffort/pod" + uid + "/abc123\n":                                               {uid, "abc123"},
		"0::/kubepods.slice/kubepods-pod" + underscored + ".slice/cri-containerd-abc.scope\n":                  {uid, "cri-containerd-abc.scope"},
		"0::/../../kubepods-burstable-pod" + underscored + ".slice/crio-abc.scope/container\n":                 {uid, "crio-abc.scope"},
		"0::/system.slice/containerd.service/kubepods-burstable-pod" + underscored + ".slice:cri-containerd:a": {uid, "cri-containerd:a"},
		"0::/user.slice/user-1000.slice/session-1.scope\n":                                                     {},
	} {
		if got := parseCgroup(text); got != want {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}
