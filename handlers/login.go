package handlers

import (
	"context"
	"net/http"

	"github.com/openfaas/faas-provider/auth"
)

// logsPath is the one route of /system whose reply may never end by itself.
const logsPath = "/system/logs"

// requireLogin lets a request through only with the current user name and password. A log stream ends when the login
// that opened it is replaced.
func (a *api) requireLogin(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		login, valid := a.Login.Get()
		if r.URL.Path == logsPath {
			ctx, end := context.WithCancel(r.Context())
			defer end()
			defer context.AfterFunc(valid, end)()
			r = r.WithContext(ctx)
		}
		auth.DecorateWithBasicAuth(next, &login)(w, r)
	}
}
