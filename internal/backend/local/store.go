package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// formatVersion is the version of the JSON files' format that this release reads and writes.
const formatVersion = 1

// readVersioned decodes a JSON file, and refuses any format but formatVersion. The argument version must point to the
// format field inside into. Errors name the file.
func readVersioned(path string, into any, version *int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	switch err := json.Unmarshal(data, into); {
	case *version > formatVersion:
		return fmt.Errorf("%s has format %d, and this release reads format %d; use a newer faas-slice, or move the file away",
			path, *version, formatVersion)
	case err != nil:
		return damaged(path, err.Error())
	case *version != formatVersion:
		return damaged(path, "it has no format version")
	}
	return nil
}

func damaged(path, how string) error {
	return fmt.Errorf("%s is damaged (%s); repair it and restart, or move it away", path, how)
}

// record is a function on disk, as functions/<namespace>/<name>.json.
type record struct {
	// Version is the file's format version.
	Version    int                      `json:"version"`
	Deployment types.FunctionDeployment `json:"deployment"`
	function.Desired
	Created time.Time `json:"created"`
	function.History
	// Previous is the last good version, whose revision is History.ReadyRevision. The file contains it only while it
	// differs from the wanted version.
	Previous *version `json:"previous,omitempty"`
	// Profile has the speeds that profiling has measured for the function's code.
	Profile v1.FunctionProfileStatus `json:"profile,omitzero"`
}

// version is all that a revision's replicas are made from.
type version struct {
	Deployment types.FunctionDeployment `json:"deployment"`
	Deploys    int                      `json:"deploys"`
	// parsed is the version in the control loop's form. It is nil if the version cannot be started.
	parsed *control.Version
}

func (r record) ref() function.Ref {
	return function.Ref{Name: r.Deployment.Service, Namespace: r.Deployment.Namespace}
}

// store keeps records under a directory. A change is on disk when its call returns.
type store struct{ dir string }

func (s store) path(ref function.Ref) string {
	return filepath.Join(s.dir, ref.Namespace, ref.Name+".json")
}

// list names the functions that have a file.
func (s store) list() ([]function.Ref, error) {
	var refs []function.Ref
	err := filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if ref := (function.Ref{Name: name, Namespace: filepath.Base(filepath.Dir(path))}); isRecord && s.path(ref) == path {
			refs = append(refs, ref)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return refs, err
}

// load reads a record. Its error names the file.
func (s store) load(ref function.Ref) (record, error) {
	var r record
	path := s.path(ref)
	switch err := readVersioned(path, &r, &r.Version); {
	case err != nil:
		return r, err
	case r.ref() != ref:
		return r, damaged(path, fmt.Sprintf("it holds %q", r.ref()))
	case r.Replicas < 0:
		return r, damaged(path, "its count of replicas is negative")
	}
	return r, nil
}

func (s store) save(r record) error {
	r.Version = formatVersion
	return writeJSON(s.path(r.ref()), r)
}
