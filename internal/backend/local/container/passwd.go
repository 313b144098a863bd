package container

import (
	"archive/tar"
	"io"
	"strconv"
	"strings"
)

// imageUID returns the UID of the user that an image runs as by default, or false if that cannot be determined.
func (e *Engine) imageUID(image Image) (int, bool) {
	user, _, _ := strings.Cut(image.Config.User, ":")
	if user == "" || user == "root" {
		return 0, true
	}
	if uid, err := strconv.Atoi(user); err == nil {
		return uid, true
	}
	passwd, cached := e.passwdByImage.Load(image.ID)
	if !cached {
		text, err := e.readFile(image, "/etc/passwd")
		if err != nil {
			return 0, false
		}
		passwd, _ = e.passwdByImage.LoadOrStore(image.ID, text)
	}
	for line := range strings.Lines(passwd.(string)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] == user {
			uid, err := strconv.Atoi(fields[2])
			return uid, err == nil
		}
	}
	return 0, false
}

// readFile copies a file out of an image, through a container that is never started.
func (e *Engine) readFile(image Image, path string) (string, error) {
	id, err := e.run("create", "--pull=never", "--label="+ownerLabel+"="+e.owner, "--entrypoint=/unused", image.ID)
	if err != nil {
		return "", err
	}
	defer func() { _ = e.remove(id) }() // If this fails, the next Open removes the container by its label.
	archive, err := e.run("cp", id+":"+path, "-")
	if err != nil {
		return "", err
	}
	files := tar.NewReader(strings.NewReader(archive))
	if _, err := files.Next(); err != nil {
		return "", err
	}
	text, err := io.ReadAll(files)
	return string(text), err
}
