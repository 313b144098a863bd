package function

import (
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/engine"
)

// readSlots finds out whether the function is a model server, and what its flags say of its slots. Nothing of this is
// stored, so it changes neither a revision nor a replica's environment. A max_inflight of 0 asks for no limit at all.
func (f *Function) readSlots() {
	if strings.TrimSpace(f.Deployment.EnvVars["max_inflight"]) != "" {
		return
	}
	server := f.modelServer()
	f.Slots = server.Slots()
	hasName := strings.TrimSpace((*f.Deployment.Annotations)[KeyOpenAIModel]) != ""
	f.ServesModel = f.Slots.Most > 0 || server.Engine != nil || hasName
}

// modelServer returns what the function says of how its server is started.
func (f *Function) modelServer() engine.Server {
	server := engine.Server{Image: f.Deployment.Image, Env: f.Deployment.EnvVars}
	// A name that is no engine's leaves this nil. Such a name was refused when the defaults were filled in.
	server.Engine, _ = engine.Parse((*f.Deployment.Annotations)[KeyEngine])
	command := f.Server.Command
	if len(command) == 0 {
		command, _ = splitWords("envProcess", f.Process()) // Words that cannot be split tell nothing of the server.
	}
	server.Words = Expand(slices.Concat(command, f.Server.Args), server.Env)
	return server
}
