// Package ui serves the page. The page holds no data: it asks for the password, and then reads /system/fleet.
// It imports only the standard library.
package ui

import (
	"embed"
	"io/fs"
	"net/http"
)

// Path is where the page is.
const Path = "/ui/"

//go:embed page/*.html page/*.css page/*.js page/*.svg
var files embed.FS

// Functions answer under the same origin, and their pages could read the password out of ours. The sandbox gives it an origin of its own.
const policy = "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Handler serves all below Path.
func Handler() http.Handler {
	page, _ := fs.Sub(files, "page") // The name is valid.
	serve := http.StripPrefix(Path, http.FileServerFS(page))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// From the sandbox, even its own modules are of another origin.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		serve.ServeHTTP(w, r)
	})
}
