package handlers

import (
	"net/http"
	"runtime"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/sys/version"
)

// info is flat for a gateway, which wraps it, and wrapped in the same way where there is none.
func (a *api) info(w http.ResponseWriter, _ *http.Request) error {
	release, commit := version.Get()
	provider := types.ProviderInfo{
		Name: "faas-slice", Orchestration: a.Orchestration, Version: &types.VersionInfo{Release: release, SHA: commit},
	}
	if !a.Standalone {
		return writeJSON(w, provider)
	}
	return writeJSON(w, map[string]any{"provider": provider, "version": provider.Version, "arch": runtime.GOARCH})
}
