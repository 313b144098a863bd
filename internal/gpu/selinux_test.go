package gpu

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLabelCoversTheDirectoryAndFollowsNoLink(t *testing.T) {
	if err := unix.Lsetxattr(t.TempDir(), labelAttribute, []byte(containerLabel), 0); err != nil {
		t.Skip("this user cannot label files here:", err)
	}
	pipes, outside := t.TempDir(), t.TempDir()
	control := filepath.Join(pipes, "control")
	if err := errors.Join(os.WriteFile(control, nil, 0o600), os.Symlink(outside, filepath.Join(pipes, "link")), labelForContainers(pipes)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{pipes: true, control: true, outside: false} {
		label := make([]byte, 256)
		_, err := unix.Lgetxattr(path, labelAttribute, label)
		if got := strings.HasPrefix(string(label), containerLabel); got != want {
			t.Errorf("%s is labelled: %t (%v), want %t", path, got, err, want)
		}
	}
}
