package usage

import (
	"net/url"
	"path"
	"strings"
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

// ownRoutes are the paths outside /v1 at which llama-server, vLLM or SGLang runs a model.
var ownRoutes = map[string]bool{
	"/completion": true, "/completions": true, "/infill": true, "/embedding": true, "/embeddings": true, "/responses": true,
	"/rerank": true, "/reranking": true, "/v2/rerank": true, "/v2/embed": true, "/score": true, "/classify": true,
	"/pooling": true, "/generate": true, "/encode": true, "/invocations": true, "/audio/transcriptions": true,
	"/chat/completions": true,
}

// isPlainlyForAModel reports whether a path and query is a model server's, as clients spell those. It is quick, because every POST
// without a key is put to this test.
func isPlainlyForAModel(target string) bool {
	p, _, _ := strings.Cut(target, "?")
	return strings.HasPrefix(p, "/v1/") || ownRoutes[p]
}

// apiOf reads a path and query as the most lenient server would, so that no spelling keeps a call from being counted.
func apiOf(target string) api {
	if end := strings.IndexAny(target, "?#;"); end >= 0 {
		target = target[:end]
	}
	if unescaped, err := url.PathUnescape(target); err == nil {
		target = unescaped
	}
	switch p := path.Clean(strings.ToLower(target)); {
	case strings.HasSuffix(p, "/chat/completions"):
		return chatAPI
	case strings.HasSuffix(p, "/v1/completions"):
		return completionsAPI
	case strings.HasSuffix(p, "/cancel"), strings.Contains(p, "/chat/completions/"):
		return storedAPI
	case strings.HasPrefix(p, "/v1/"), ownRoutes[p]:
		return modelAPI
	}
	return unknownAPI
}
