package handlers

import (
	"net/http"
	"runtime"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/sys/version"
)

// info serves /system/info. Behind a gateway it returns only the provider's part, which the gateway wraps. A standalone
// provider wraps that part itself, in the same way.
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
