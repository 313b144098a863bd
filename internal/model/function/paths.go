package function

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// KeyPassivePaths is the annotation that lists the paths whose calls wake nothing and do not count as use.
const KeyPassivePaths = "faas-slice/passive-paths"

// Paths are the paths of a function's server whose calls are not routed like the others.
type Paths struct {
	Passive PassivePaths
	// Hidden has the park path and the wake path, if the function has them.
	Hidden []HiddenPath
}

// ReadPaths reads a function's paths from its annotations. Along with an error it returns all that could be read, since
// an invalid function's replicas keep serving.
func ReadPaths(annotations map[string]string) (paths Paths, err error) {
	for _, key := range []string{slice.KeyParkPath, slice.KeyWakePath} {
		if written := strings.TrimSpace(annotations[key]); written != "" {
			segments, _ := segmentsOf(path.Clean("/" + withoutQuery(written)))
			paths.Hidden = append(paths.Hidden, HiddenPath{Key: key, segments: segments})
		}
	}
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for written := range strings.FieldsFuncSeq(annotations[KeyPassivePaths], isSeparator) {
		passive, problem := parsePassivePath(written)
		if key := HiddenBy(paths.Hidden, passive.path); problem == "" && key != "" {
			problem = "is also the " + key + ", which callers cannot reach; remove it from the list"
		}
		if problem == "" {
			paths.Passive = append(paths.Passive, passive)
		} else if err == nil {
			err = refusal.Invalid("%s: %.80q %s", KeyPassivePaths, written, problem)
		}
	}
	return paths, err
}

func (f *Function) readPaths() (err error) {
	f.Paths, err = ReadPaths(*f.Deployment.Annotations)
	return err
}

// PassivePaths lists the paths whose calls wake nothing and do not count as use.
type PassivePaths []passivePath

type passivePath struct {
	// path has no slash at its end, so the root is empty.
	path string
	// subtree says that all paths below this one are passive too.
	subtree bool
}

// parsePassivePath reads one entry of the list. A problem completes a sentence that begins with the entry.
func parsePassivePath(written string) (passive passivePath, problem string) {
	passive.path, passive.subtree = strings.CutSuffix("/"+strings.TrimPrefix(written, "/"), "/*")
	passive.path = strings.TrimSuffix(passive.path, "/")
	_, ambiguous := segmentsOf(passive.path)
	switch {
	case passive.subtree && passive.path == "":
		problem = "makes every call passive, so that none could wake the function; name paths such as /metrics"
	case strings.Contains(written, "?"):
		problem = "has a query, but a path is passive with any query; write the path alone, like /metrics"
	case ambiguous || strings.Contains(written, "//") || strings.ContainsAny(passive.path, `*\"'[]{}`):
		problem = "is not a plain path; write it like /metrics, or like /docs/* for all that is below /docs"
	}
	return passive, problem
}

// Match reports whether a call's path and query are passive. A path matches only as it is written, but for a slash at
// its end: any other spelling may mean another path to the server.
func (paths PassivePaths) Match(target string) bool {
	if len(paths) == 0 || target == "" {
		return false
	}
	called := withoutQuery(target)
	for _, passive := range paths {
		rest, found := strings.CutPrefix(called, passive.path)
		switch {
		case !found:
		case rest == "" || rest == "/":
			return true
		case passive.subtree && rest[0] == '/':
			_, ambiguous := segmentsOf(rest)
			return !ambiguous
		}
	}
	return false
}

// HiddenPath is a path of a function's server that only faas-slice itself may call.
type HiddenPath struct {
	// Key is the annotation that names the path.
	Key      string
	segments []string
}

// HiddenBy returns the key of the hidden path that a server might take a call's path and query for, or "" if there is
// none.
func HiddenBy(hidden []HiddenPath, target string) (key string) {
	if len(hidden) == 0 {
		return ""
	}
	called, ambiguous := segmentsOf(withoutQuery(target))
	for _, h := range hidden {
		// However a server resolves an ambiguous path, it only leaves segments out.
		if slices.EqualFunc(called, h.segments, strings.EqualFold) || ambiguous && containsInOrder(called, h.segments) {
			return h.Key
		}
	}
	return ""
}

// containsInOrder reports whether leaving out some of the segments gives the wanted ones, in any case of letters.
func containsInOrder(segments, wanted []string) bool {
	for _, segment := range segments {
		if len(wanted) > 0 && strings.EqualFold(segment, wanted[0]) {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}
