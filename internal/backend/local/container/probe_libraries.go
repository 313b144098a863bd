package container

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// probeProgram and probeLoader are the file names of a probe's program and of its dynamic loader, in probeDir.
const probeProgram, probeLoader = "program", "ld.so"

// driverLibraries are the C libraries that NVIDIA's driver libraries may be linked against. NVIDIA's libraries
// themselves are never copied: the container toolkit must provide them, and a probe exists to test that it does.
var driverLibraries = []string{"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libgcc_s.so.1"}

// copyWithLibraries creates a directory from which any user can run the program, without any other file of the host.
func copyWithLibraries(ctx context.Context, program, dir string) error {
	loader, err := loaderOf(program)
	if err != nil {
		return err
	}
	files, err := librariesOf(ctx, loader, program)
	if err != nil {
		return err
	}
	for _, name := range driverLibraries {
		besideLibc := filepath.Join(filepath.Dir(files["libc.so.6"]), name)
		// A library that is missing here is not installed on the host, so the host's driver cannot need it.
		if _, err := os.Stat(besideLibc); err == nil {
			files[name] = besideLibc
		}
	}
	files[probeProgram], files[probeLoader] = program, loader

	// The mode is set again with Chmod, because the umask applies to Mkdir.
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	for name, source := range files {
		if err := copyExecutable(source, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// loaderOf returns the path of a program's dynamic loader.
func loaderOf(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(loader), "\x00"), err
		}
	}
	return "", errors.New("it is linked statically, so it cannot load NVIDIA's driver")
}

// librariesOf asks the loader for the path of each library that a program is linked against, by name.
func librariesOf(ctx context.Context, loader, program string) (map[string]string, error) {
	listing, err := exec.CommandContext(ctx, loader, "--list", program).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s --list: %w: %s", loader, err, strings.TrimSpace(string(listing)))
	}
	libraries := map[string]string{}
	// A line reads "libc.so.6 => /lib/x86_64-linux-gnu/libc.so.6 (0x00007f…)".
	for line := range strings.Lines(string(listing)) {
		if name, rest, found := strings.Cut(strings.TrimSpace(line), " => "); found {
			source, _, _ := strings.Cut(rest, " (0x")
			libraries[filepath.Base(name)] = source
		}
	}
	return libraries, nil
}

func copyExecutable(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}
