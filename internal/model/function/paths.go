package function

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/urlpath"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// KeyPassivePaths is the annotation that lists the paths whose calls wake nothing and do not count as use.
const KeyPassivePaths = "faas-slice/passive-paths"

// KeyAllowedPaths is the annotation that lists the only paths which callers can reach. Without it they reach all.
const KeyAllowedPaths = "faas-slice/allowed-paths"

// Paths are the paths of a function's server whose calls are not routed like the others.
type Paths struct {
	Passive PathList
	// Hidden has the park path and the wake path, and all that is not an allowed path, if the function has those.
	Hidden []HiddenPath
}

// ReadPaths reads a function's paths from its annotations. Along with an error it returns all that could be read, since
// an invalid function's replicas keep serving.
func ReadPaths(annotations map[string]string) (paths Paths, err error) {
	for _, key := range []string{slice.KeyParkPath, slice.KeyWakePath} {
		if written := strings.TrimSpace(annotations[key]); written != "" {
			segments, _ := urlpath.Segments(path.Clean("/" + urlpath.WithoutQuery(written)))
			paths.Hidden = append(paths.Hidden, HiddenPath{Key: key, segments: segments})
		}
	}
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	readList := func(key, ifEverything string) (list PathList) {
		for written := range strings.FieldsFuncSeq(annotations[key], isSeparator) {
			listed, problem := parseListedPath(written)
			if hiddenBy := HiddenBy(paths.Hidden, listed.path); problem == "" && hiddenBy != "" {
				problem = "is also the " + hiddenBy + ", which callers cannot reach; remove it from the list"
			}
			if listed.subtree && listed.path == "" {
				problem = ifEverything
			}
			if problem == "" {
				list = append(list, listed)
			} else if err == nil {
				err = refusal.Invalid("%s: %.80q %s", key, written, problem)
			}
		}
		return list
	}
	paths.Passive = readList(KeyPassivePaths,
		"makes every call passive, so that none could wake the function; name paths such as /metrics")
	allowed := readList(KeyAllowedPaths, `allows every path; for that, write "" in the place of the list`)
	if strings.TrimFunc(annotations[KeyAllowedPaths], isSeparator) != "" {
		paths.Hidden = append(paths.Hidden, HiddenPath{Key: KeyAllowedPaths, allBut: allowed})
	}
	return paths, err
}

func (f *Function) readPaths() (err error) {
	f.Paths, err = ReadPaths(*f.Deployment.Annotations)
	return err
}

// PathList is a list of paths and subtrees, such as the passive ones.
type PathList []listedPath

type listedPath struct {
	// path has no slash at its end, so the root is empty.
	path string
	// subtree says that all paths below this one are listed too.
	subtree bool
}

// parseListedPath reads one entry of the list. A problem completes a sentence that begins with the entry.
func parseListedPath(written string) (listed listedPath, problem string) {
	listed.path, listed.subtree = strings.CutSuffix("/"+strings.TrimPrefix(written, "/"), "/*")
	listed.path = strings.TrimSuffix(listed.path, "/")
	_, ambiguous := urlpath.Segments(listed.path)
	switch {
	case strings.Contains(written, "?"):
		problem = "has a query, but a path counts with any query; write the path alone, like /metrics"
	case ambiguous || strings.Contains(written, "//") || strings.ContainsAny(listed.path, `*\"'[]{}`):
		problem = "is not a plain path; write it like /metrics, or like /docs/* for all that is below /docs"
	}
	return listed, problem
}

// Match reports whether a call's path and query are listed. A path matches only as it is written, but for a slash at
// its end: any other spelling may mean another path to the server.
func (paths PathList) Match(target string) bool {
	if len(paths) == 0 || target == "" {
		return false
	}
	called := urlpath.WithoutQuery(target)
	for _, listed := range paths {
		rest, found := strings.CutPrefix(called, listed.path)
		switch {
		case !found:
		case rest == "" || rest == "/":
			return true
		case listed.subtree && rest[0] == '/':
			_, ambiguous := urlpath.Segments(rest)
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
	// allBut is set for KeyAllowedPaths, which hides every path but these.
	allBut PathList
}

// HiddenBy returns the key of the hidden path that a server might take a call's path and query for, or "" if there is
// none.
func HiddenBy(hidden []HiddenPath, target string) (key string) {
	if len(hidden) == 0 {
		return ""
	}
	called, ambiguous := urlpath.Segments(urlpath.WithoutQuery(target))
	for _, h := range hidden {
		if h.Key == KeyAllowedPaths {
			if !h.allBut.Match(target) {
				key = h.Key
			}
			continue
		}
		// However a server resolves an ambiguous path, it only leaves segments out.
		if slices.EqualFunc(called, h.segments, strings.EqualFold) || ambiguous && containsInOrder(called, h.segments) {
			return h.Key
		}
	}
	return key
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
