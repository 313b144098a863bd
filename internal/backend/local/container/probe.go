package container

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// probeDir is where a probe's container finds the program and its libraries.
const probeDir = "/faas-slice-probe"

// Probe runs one of the host's programs in containers, with no registry. The program brings its own loader and
// C libraries, so it runs in any image, and in one that holds nothing else.
type Probe struct {
	engine *Engine
	// Image is the one that its containers run.
	Image Image
	// imported is the name of the image that was made for the probe. Where the image is the caller's, it is empty,
	// and files is the folder to mount.
	imported, files string
}

// NewProbe copies the program into scratch, an empty folder that the caller removes after Close.
// With no image named, it imports a throwaway one. A named image must be in the engine already.
func (e *Engine) NewProbe(ctx context.Context, program, image, scratch string) (*Probe, error) {
	p := &Probe{engine: e, files: filepath.Join(scratch, "files")}
	if image != "" {
		p.Image = e.Find(image)
		if p.Image.ID == "" {
			return nil, fmt.Errorf("%s has no image %q", e.Name(), image)
		}
	}
	if err := copyWithLibraries(ctx, program, p.files); err != nil {
		return nil, fmt.Errorf("copying %s and its libraries: %w", program, err)
	}
	if image != "" {
		return p, nil
	}

	archive := filepath.Join(scratch, "image.tar")
	if err := writeProbeImage(archive, p.files); err != nil {
		return nil, fmt.Errorf("writing an image: %w", err)
	}
	p.imported = "localhost/faas-slice-probe:" + e.owner
	// The import is not cancelled with the context, since a daemon would finish it and leave the image behind.
	if _, err := e.run("import", archive, p.imported); err != nil {
		return nil, err
	}
	p.Image = e.Find(p.imported)
	if p.Image.ID == "" {
		return nil, errors.Join(fmt.Errorf("%s cannot find the image that it has just imported", e.Name()), p.Close())
	}
	return p, nil
}

// Spec fills in a spec's image and command, so that its container runs the program with these arguments.
func (p *Probe) Spec(spec Spec, args ...string) Spec {
	spec.Image, spec.Args = p.Image.ID, args
	spec.Command = []string{path.Join(probeDir, probeLoader), "--library-path", probeDir, path.Join(probeDir, probeProgram)}
	if p.imported == "" {
		spec.Mounts = append(spec.Mounts, Mount{From: p.files, To: probeDir, ReadOnly: true})
	}
	return spec
}

// Close removes the image that was made for the probe, if any. Its containers must have been ended.
func (p *Probe) Close() error {
	if p.imported == "" {
		return nil
	}
	if _, err := p.engine.run("rmi", p.imported); err != nil {
		return fmt.Errorf("the image %s is left: %w", p.imported, err)
	}
	return nil
}

// writeProbeImage archives a root file system that has the files in probeDir. Everything in it belongs to root.
func writeProbeImage(archive, files string) (err error) {
	out, err := os.Create(archive)
	if err != nil {
		return err
	}
	image := tar.NewWriter(out)
	defer func() { err = errors.Join(err, image.Close(), out.Close()) }()

	// NVIDIA's toolkit mounts /proc to run ldconfig, which writes to /etc. The loader then finds libcuda through that cache.
	for _, dir := range []tar.Header{
		{Name: "etc/", Mode: 0o755}, {Name: "proc/", Mode: 0o555}, {Name: "tmp/", Mode: 0o1777}, {Name: probeDir[1:] + "/", Mode: 0o755},
	} {
		dir.Typeflag = tar.TypeDir
		if err := image.WriteHeader(&dir); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(files)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := addProbeFile(image, files, entry); err != nil {
			return err
		}
	}
	return nil
}

func addProbeFile(image *tar.Writer, dir string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(dir, entry.Name()))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := image.WriteHeader(&tar.Header{Name: path.Join(probeDir[1:], entry.Name()), Mode: 0o755, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(image, file)
	return err
}
