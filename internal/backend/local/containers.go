package local

import (
	"fmt"
	"maps"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// launchContainer starts one instance of the replica as a container.
func (r *replica) launchContainer(in launchInputs) (*container.Container, error) {
	p := r.provider
	engine, err := p.engine.get()
	if err != nil {
		return nil, err
	}
	if err := refuseIfHidden(engine, r.function); err != nil {
		return nil, err
	}
	modelMounts, err := p.modelMounts(r.function, in.model)
	if err != nil {
		return nil, err
	}
	spec := r.containerSpec(in)
	spec.Mounts = append(modelMounts, spec.Mounts...)
	base, err := p.users().Assign(engine, &spec, sliceMode(r.function), in.image)
	if err != nil {
		return nil, err
	}
	// If the port for calls to other functions cannot be opened, the container starts anyway, since most functions call
	// no other.
	if url, err := p.engine.openCallPort(engine); err == nil {
		base[envCallURL] = url
	} else {
		note := fmt.Sprintf("it has no $%s at which to call other functions: %v", envCallURL, err)
		p.update(func() { r.Note = strings.TrimPrefix(r.Note+"; "+note, "; ") }) // The image may have a note too.
	}

	env := r.environment(base, function.ModelPath, function.CachePath, sliceenv.ContainerPipes)
	secretEnv := withProcess(r.function, env, in.secretEnv)
	spec.Env = environList(env)
	spec.SecretEnv = environList(secretEnv)
	maps.Copy(env, secretEnv)
	spec.Command = function.Expand(r.function.Server.Command, env)
	spec.Args = function.Expand(r.function.Server.Args, env)
	return engine.Start(p.config.Keeper, spec)
}

// withProcess adds the variable fprocess to env, and returns the secret variables. An fprocess that has a secret's value
// in it becomes one of those instead, so that it stays off the engine's command line.
func withProcess(f *function.Function, env, secretEnv map[string]string) map[string]string {
	if f.Process() == "" {
		return secretEnv
	}
	all := maps.Clone(env)
	maps.Copy(all, secretEnv)
	process, withoutSecrets := f.ContainerProcess(all), f.ContainerProcess(env)
	// The file of secret variables cannot hold a line break.
	if process == withoutSecrets || strings.Contains(process, "\n") {
		env[function.EnvProcess] = withoutSecrets
		return secretEnv
	}
	delete(env, function.EnvProcess)
	secretEnv = maps.Clone(secretEnv)
	secretEnv[function.EnvProcess] = process
	return secretEnv
}

// containerSpec describes the replica's container, except for its model, its user, its environment and its command.
func (r *replica) containerSpec(in launchInputs) container.Spec {
	p, d, server := r.provider, r.function.Deployment, r.function.Server
	const longestHostname = 63
	spec := container.Spec{
		Name:     fmt.Sprintf("faas-slice-%s-%.6s", r.Name, strings.ToLower(in.endpoint.ID)),
		Hostname: r.Name[:min(len(r.Name), longestHostname)],
		Image:    r.image.tag, Port: server.Port, HostAddress: in.endpoint.Address,
		ShmBytes: server.ShmBytes, ReadOnly: d.ReadOnlyRootFilesystem, Scratch: in.scratch,
	}
	if in.cache != "" {
		spec.Mounts = append(spec.Mounts, container.Mount{From: in.cache, To: function.CachePath})
	}
	if len(d.Secrets) > 0 {
		spec.Mounts = append(spec.Mounts, container.Mount{From: in.secretsDir(), To: function.SecretsPath, ReadOnly: true})
	}
	if r.spatial() {
		spec.Mounts = append(spec.Mounts, container.Mount{From: p.mps(r.gpu.UUID).Pipes(), To: sliceenv.ContainerPipes})
	}
	if r.initialBooking != nil && !r.gpu.Simulated {
		spec.GPUs = r.initialBooking.GPUs
	}
	if d.Limits != nil {
		// These quantities were validated at the deploy. An empty one gives zero, which means no limit.
		cpu, _ := function.ParseQuantity(d.Limits.CPU)
		memory, _ := function.ParseQuantity(d.Limits.Memory)
		spec.CPUs, spec.MemoryBytes = float64(cpu.MilliValue())/1000, memory.Value()
		// A parked replica's GPU memory counts against its container's limit, so the limit is raised by that much.
		if spec.MemoryBytes > 0 && r.initialBooking != nil {
			spec.MemoryBytes += int64(r.initialBooking.HostMemory())
		}
	}
	if d.Requests != nil && d.Requests.CPU != "" {
		// This is the kubelet's formula for CPU shares. The quantity was validated at the deploy.
		cpu, _ := function.ParseQuantity(d.Requests.CPU)
		spec.CPUShares = max(cpu.MilliValue()*1024/1000, 2)
	}
	return spec
}
