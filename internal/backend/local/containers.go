package local

import (
	"fmt"
	"maps"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

func (r *replica) launchContainer(s supplies, sink lines.Sink) (instance, error) {
	p := r.provider
	engine, err := p.engine.get()
	if err != nil {
		return nil, err
	}
	if err := refuseIfHidden(engine, r.function); err != nil {
		return nil, err
	}
	spec := r.containerSpec(s)
	base, err := p.users().Assign(engine, &spec, sliceMode(r.function), s.image)
	if err != nil {
		return nil, err
	}
	// Most functions call no other, so a container starts without that address too.
	if url, err := p.engine.openCallPort(engine); err == nil {
		base[envCallURL] = url
	} else {
		note := fmt.Sprintf("it has no $%s at which to call other functions: %v", envCallURL, err)
		p.update(func() { r.Note = strings.TrimPrefix(r.Note+"; "+note, "; ") }) // The image may have a note too.
	}

	env := r.environment(base, function.ModelPath, function.CachePath, sliceenv.ContainerPipes)
	if process := r.function.Deployment.EnvProcess; process != "" {
		env["fprocess"] = process
	}
	spec.Env, spec.SecretEnv = pairs(env), pairs(s.secretEnv)
	maps.Copy(env, s.secretEnv)
	spec.Command, spec.Args = function.Expand(r.function.Server.Command, env), function.Expand(r.function.Server.Args, env)
	return engine.Start(spec, sink)
}

// containerSpec gives all of a container but its user, its variables and its command.
func (r *replica) containerSpec(s supplies) container.Spec {
	p, d, server := r.provider, r.function.Deployment, r.function.Server
	const longestHostname = 63
	spec := container.Spec{
		Name: fmt.Sprintf("faas-slice-%s-%.6s", r.Name, strings.ToLower(s.endpoint.ID)), Hostname: r.Name[:min(len(r.Name), longestHostname)],
		Image: r.image.tag, Port: server.Port, HostAddress: s.endpoint.Address,
		ShmBytes: server.ShmBytes, ReadOnly: d.ReadOnlyRootFilesystem, Scratch: s.scratch,
	}
	if s.model != "" {
		spec.Mounts = append(spec.Mounts, container.Mount{From: s.model, To: function.ModelPath, ReadOnly: true, Foreign: true})
	}
	if s.cache != "" {
		spec.Mounts = append(spec.Mounts, container.Mount{From: s.cache, To: function.CachePath})
	}
	if len(d.Secrets) > 0 {
		spec.Mounts = append(spec.Mounts, container.Mount{From: s.secrets(), To: function.SecretsPath, ReadOnly: true})
	}
	if r.spatial() {
		spec.Mounts = append(spec.Mounts, container.Mount{From: p.mps(r.card.UUID).Pipes(), To: sliceenv.ContainerPipes})
	}
	if r.first != nil && !r.card.Simulated {
		spec.GPU = r.card.UUID
	}
	if d.Limits != nil {
		cpu, _ := function.ParseQuantity(d.Limits.CPU)
		memory, _ := function.ParseQuantity(d.Limits.Memory)
		spec.CPUs, spec.MemoryBytes = float64(cpu.MilliValue())/1000, memory.Value()
		if spec.MemoryBytes > 0 && r.first != nil {
			spec.MemoryBytes += int64(r.first.HostMemory())
		}
	}
	if d.Requests != nil && d.Requests.CPU != "" {
		// As the kubelet reckons it.
		cpu, _ := function.ParseQuantity(d.Requests.CPU)
		spec.CPUShares = max(cpu.MilliValue()*1024/1000, 2)
	}
	return spec
}
