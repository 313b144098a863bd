package handlers

import "net/http"

// healthz answers 503 while the provider needs a restart. It needs no password, so the details are left to the log.
func (a *api) healthz(w http.ResponseWriter, _ *http.Request) {
	if a.Health == nil {
		return
	}
	if err := a.Health(); err != nil {
		http.Error(w, err.Error()+"; the provider's log says where it is stuck", http.StatusServiceUnavailable)
	}
}

// readyz answers 200 whenever the provider takes calls. Calls do not pass through the control loop, so they should keep
// coming to a provider whose loop has stalled.
func readyz(http.ResponseWriter, *http.Request) {}
