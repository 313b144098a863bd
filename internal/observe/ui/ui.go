// Package ui serves the provider's web page. The page's files contain no data: the page asks for the password, and then
// reads /system/fleet.
package ui

import (
	"embed"
	"io/fs"
	"net/http"
)

// Path is the URL path under which the page is served.
const Path = "/ui/"

//go:embed page/*.html page/*.css page/*.js page/*.svg
var files embed.FS

// contentSecurityPolicy sandboxes the page, which gives the page an origin of its own. Functions answer under the
// provider's origin too, and without the sandbox a function's page could read the password out of this page.
const contentSecurityPolicy = "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'self'; style-src 'self'; " +
	"img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Handler serves the page's files under Path.
func Handler() http.Handler {
	page, _ := fs.Sub(files, "page") // Sub fails only for an invalid path.
	serve := http.StripPrefix(Path, http.FileServerFS(page))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// To the sandboxed page, even its own JavaScript modules come from another origin.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		serve.ServeHTTP(w, r)
	})
}
