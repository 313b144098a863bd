package logqueue

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestFileAppendsAndFollowsARotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte("a"), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := OpenFile(path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = f.Write([]byte("b"))
		if err := os.Rename(path, path+".1"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(checkEvery)
		_, _ = f.Write([]byte("c"))
		old, _ := os.ReadFile(path + ".1")
		current, _ := os.ReadFile(path)
		if string(old) != "ab" || string(current) != "c" {
			t.Errorf("the files have %q and %q", old, current)
		}
	})
}
