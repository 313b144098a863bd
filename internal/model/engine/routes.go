package engine

import (
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/sys/urlpath"
)

// modelOperations has the last segment of each path at which a model server runs its model. With each go the paths outside /v1
// at which llama-server, vLLM or SGLang has that operation.
var modelOperations = map[string][]string{
	"completions": {"/completions", "/chat/completions"}, "completion": {"/completion"}, "responses": {"/responses"},
	"messages": nil, "chat": nil, "generate": {"/generate"}, "infill": {"/infill"}, "invocations": {"/invocations"},
	"embeddings": {"/embeddings"}, "embedding": {"/embedding"}, "embed": {"/v2/embed"}, "encode": {"/encode"},
	"pooling": {"/pooling"}, "classify": {"/classify"}, "score": {"/score"},
	"rerank": {"/rerank", "/v2/rerank"}, "reranking": {"/reranking"},
	"transcriptions": {"/audio/transcriptions"}, "translations": nil, "speech": nil, "generations": nil,
}

func lastSegment(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// IsOwnRoute reports whether a path is one outside /v1 at which a known server runs its model, spelled as its clients do.
func IsOwnRoute(path string) bool { return slices.Contains(modelOperations[lastSegment(path)], path) }

// MayRunModel reports whether a model server might run its model for a call to this path and query, however that is spelled. Other
// calls, such as /tokenize, /props and the cancelling of a response, are answered by a full server at once.
func MayRunModel(target string) bool {
	path := urlpath.WithoutQuery(target)
	if _, plainly := modelOperations[lastSegment(path)]; plainly {
		return true // This spares nearly every call an allocation.
	}
	segments, ambiguous := urlpath.Segments(path)
	if ambiguous || len(segments) == 0 {
		return ambiguous
	}
	_, found := modelOperations[strings.ToLower(segments[len(segments)-1])]
	return found
}
