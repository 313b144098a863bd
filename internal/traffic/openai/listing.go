package openai

import (
	"net/http"
	"strings"
)

// AsksForModels reports whether a request is for the list of models or for one of them, which the provider answers itself.
func AsksForModels(r *http.Request) bool {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	return isRead && (r.URL.Path == modelsPath || strings.HasPrefix(r.URL.Path, modelsPath+"/"))
}
