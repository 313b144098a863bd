package version

import (
	"runtime/debug"
	"testing"
)

func TestRecorded(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef01234567"
	for name, c := range map[string]struct{ version, revision, release, commit string }{
		"a tagged checkout":         {"v1.2.3", hash, "v1.2.3", hash},
		"a changed checkout":        {"v1.2.3+dirty", hash, "v1.2.3+dirty", hash},
		"no checkout":               {"(devel)", "", "", ""},
		"go install of a tag":       {"v1.2.3", "", "v1.2.3", ""},
		"go install before any tag": {"v0.0.0-20260102030405-0123456789ab", "", "v0.0.0-20260102030405-0123456789ab", hash[:12]},
		"go install after a tag":    {"v1.2.4-0.20260102030405-0123456789ab", "", "v1.2.4-0.20260102030405-0123456789ab", hash[:12]},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.version}}
		if c.revision != "" {
			info.Settings = []debug.BuildSetting{{Key: "vcs", Value: "git"}, {Key: "vcs.revision", Value: c.revision}}
		}
		if release, commit := fromBuildInfo(info); release != c.release || commit != c.commit {
			t.Errorf("%s: got %q and %q, want %q and %q", name, release, commit, c.release, c.commit)
		}
	}
}
