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

// Probe runs one of the host's programs in containers, without needing a registry. The program is copied together with
// its dynamic loader and C libraries, so it runs in any image, even an otherwise empty one.
type Probe struct {
	engine *Engine
	// Image is the image that the probe's containers run.
	Image Image
	// importedImage is the name of the image that was made for the probe. It is empty if the caller named an image.
	importedImage string
	// files is the host directory with the program and its libraries. It is mounted if the caller named an image.
	files string
}

// NewProbe copies the program into scratch, an empty directory that the caller removes after Close. If image is empty,
// NewProbe imports a temporary image. Otherwise the engine must already have the named image.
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
	p.importedImage = "localhost/faas-slice-probe:" + e.owner
	// The import is not cancelled with the context, since a daemon would finish it and leave the image behind.
	if _, err := e.run("import", archive, p.importedImage); err != nil {
		return nil, err
	}
	p.Image = e.Find(p.importedImage)
	if p.Image.ID == "" {
		return nil, errors.Join(fmt.Errorf("%s cannot find the image that it has just imported", e.Name()), p.Close())
	}
	return p, nil
}

// Spec fills in a spec's image and command, so that its container runs the program with these arguments.
func (p *Probe) Spec(spec Spec, args ...string) Spec {
	spec.Image = p.Image.ID
	spec.Args = args
	spec.Command = []string{path.Join(probeDir, probeLoader), "--library-path", probeDir, path.Join(probeDir, probeProgram)}
	if p.importedImage == "" {
		spec.Mounts = append(spec.Mounts, Mount{From: p.files, To: probeDir, ReadOnly: true})
	}
	return spec
}

// Close removes the image that was made for the probe, if any. End the probe's containers first.
func (p *Probe) Close() error {
	if p.importedImage == "" {
		return nil
	}
	if _, err := p.engine.run("rmi", p.importedImage); err != nil {
		return fmt.Errorf("the image %s is left: %w", p.importedImage, err)
	}
	return nil
}

// writeProbeImage writes a tar archive of a root file system, with the contents of the directory files under probeDir.
// Everything in the archive belongs to root.
func writeProbeImage(archive, files string) (err error) {
	out, err := os.Create(archive)
	if err != nil {
		return err
	}
	image := tar.NewWriter(out)
	defer func() { err = errors.Join(err, image.Close(), out.Close()) }()

	// NVIDIA's toolkit mounts /proc to run ldconfig, which writes to /etc. The loader then finds libcuda through that cache.
	for _, dir := range []tar.Header{
		{Name: "etc/", Mode: 0o755}, {Name: "proc/", Mode: 0o555},
		{Name: "tmp/", Mode: 0o1777}, {Name: probeDir[1:] + "/", Mode: 0o755},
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
	header := &tar.Header{Name: path.Join(probeDir[1:], entry.Name()), Mode: 0o755, Size: info.Size()}
	if err := image.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(image, file)
	return err
}
