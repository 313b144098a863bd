package doctor

import "io/fs"

// Machine gives access to the files, programs and environment of the host or container in which the doctor runs.
type Machine struct {
	// Files is the root file system, so paths in it have no leading slash.
	Files    fs.FS
	LookPath func(firstOnPath string) (string, error)
	Getenv   func(name string) string
}

func (m Machine) fileExists(path string) bool {
	_, err := fs.Stat(m.Files, path)
	return err == nil
}

// firstOnPath returns the first of the named programs that is on PATH, or "".
func (m Machine) firstOnPath(names ...string) string {
	for _, name := range names {
		if _, err := m.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

func (m Machine) inPod() bool { return m.Getenv("KUBERNETES_SERVICE_HOST") != "" }

func (m Machine) inContainer() bool {
	return m.inPod() || m.fileExists(".dockerenv") || m.fileExists("run/.containerenv")
}
