package openai

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	basePath       = "/v1"
	modelsPath     = basePath + "/models"
	functionPrefix = "/function/"
)

// Serves reports whether a path is /v1, lies below it, or is one of the paths beside it at which model servers take a model.
func Serves(path string) bool {
	switch strings.TrimSuffix(path, "/") {
	case "/tokenize", "/detokenize", "/rerank", "/v2/rerank", "/infill":
		return true
	}
	return isAtOrBelow(path, basePath)
}

func isAtOrBelow(path, root string) bool {
	rest, found := strings.CutPrefix(path, root)
	return found && (rest == "" || rest[0] == '/')
}

// publicTarget returns the path and query by which a caller reaches a target on a model's replica. A target that Serves
// accepts stays as it is, since an ingress may expose nothing else. It gets the model's name in its query, unless the caller
// will send a body that has the name.
func publicTarget(name function.ModelName, target string, bodyNamesModel bool) string {
	parsed, err := url.Parse(target)
	switch {
	// The parser takes a target that starts with two slashes for a host and a path.
	case err != nil || strings.HasPrefix(target, "//") || !Serves(parsed.Path):
		return functionPrefix + name.By.String() + target
	case name.Alias && parsed.Query().Has(modelField):
		// The server repeats the name that it got, which the caller's key may not list.
		places := slices.DeleteFunc(modelsInQuery(parsed.RawQuery), func(m mention) bool { return m.value != name.First })
		return replaceInQuery(target, places, name.Model)
	case bodyNamesModel || name.Model == "" || parsed.Query().Has(modelField):
		return target
	case parsed.RawQuery != "":
		parsed.RawQuery += "&"
	}
	parsed.RawQuery += modelField + "=" + url.QueryEscape(name.Model)
	return parsed.String()
}

// checkPath refuses a path with a ".." segment, which a replica that normalizes paths would resolve to outside /v1.
func checkPath(path string) error {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return refusal.Invalid(
				`path: %.80q has ".." in it; write it without, or call /function/NAME for a path outside %s`, path, basePath)
		}
	}
	return nil
}

// targetOf returns the request's path and query exactly as they came. If the client sent an absolute URL, as it would
// to a forward proxy, they are taken from the parsed URL.
func targetOf(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}
