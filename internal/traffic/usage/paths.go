package usage

import (
	"path"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/sys/urlpath"
)

// api is what a call's path says about its tokens.
type api int

const (
	// unknownAPI is any path that model servers are not known to have.
	unknownAPI api = iota
	// storedAPI answers with something that an earlier call has made, and that call's usage.
	storedAPI
	// modelAPI gives its usage unasked, if it has any.
	modelAPI
	// chatAPI and completionsAPI have to be asked for the usage of a stream.
	chatAPI
	completionsAPI
)

// isPlainlyForAModel reports whether a path and query is a model server's, as clients spell those. It is quick, because every POST
// without a key is put to this test.
func isPlainlyForAModel(target string) bool {
	p := urlpath.WithoutQuery(target)
	return strings.HasPrefix(p, "/v1/") || engine.IsOwnRoute(p)
}

// apiOf reads a path and query as the most lenient server would, so that no spelling keeps a call from being counted.
func apiOf(target string) api {
	if end := strings.IndexAny(target, "?#;"); end >= 0 {
		target = target[:end]
	}
	switch p := path.Clean(strings.ToLower(urlpath.UnescapeFully(target))); {
	case strings.HasSuffix(p, "/chat/completions"):
		return chatAPI
	case strings.HasSuffix(p, "/v1/completions"):
		return completionsAPI
	case strings.HasSuffix(p, "/cancel"), strings.Contains(p, "/chat/completions/"):
		return storedAPI
	case strings.HasPrefix(p, "/v1/"), engine.IsOwnRoute(p):
		return modelAPI
	}
	return unknownAPI
}
