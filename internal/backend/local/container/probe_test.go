package container

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProbesProgramNeedsNoLibraryOutsideItsFolder(t *testing.T) {
	program, err := exec.LookPath("ls") // It needs more than libc.
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "files")
	if err := copyWithLibraries(t.Context(), program, dir); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_LIBRARY_PATH", dir)
	libraries, err := librariesOf(t.Context(), filepath.Join(dir, probeLoader), filepath.Join(dir, probeProgram))
	if err != nil || libraries["libc.so.6"] == "" {
		t.Fatalf("%v, %v", libraries, err)
	}
	for name, path := range libraries {
		if filepath.Dir(path) != dir {
			t.Errorf("%s is loaded from %s", name, path)
		}
	}
	for _, name := range []string{"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Errorf("libcuda would lack a library: %v", err)
		}
	}
}

func TestAProbeOfAScriptIsRefused(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(script, []byte("#!/bin/sh\necho this is no ELF file\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := (&Engine{}).NewProbe(t.Context(), script, "", t.TempDir()); err == nil || !strings.Contains(err.Error(), script) {
		t.Error(err)
	}
}
