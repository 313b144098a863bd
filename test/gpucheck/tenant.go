package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/openfaas/faas-provider/types"
)

const (
	namespace = "openfaas-fn"

	keyRequest = "kubeshare/gpu_request"
	keyLimit   = "kubeshare/gpu_limit"
	keyPark    = "faas-slice/park-after"
	keyMemory  = "kubeshare/gpu_mem"
	keySharing = "faas-slice/sharing"
)

// tenant is a function that a check deploys.
type tenant struct {
	name, script string
	args         []string
	replicas     int
	// slice holds its annotations. With none it is booked on no GPU.
	slice map[string]string
	// override holds arguments for env(1), which changes what the API does not let a function set.
	override    []string
	maxInflight int
	// scalesToZero lets it be stopped for another tenant.
	scalesToZero bool
}

// probe is one replica of tenants/probe.py.
func probe(name, share, memory string) tenant {
	return tenant{name: name, script: probeScript, replicas: 1, slice: map[string]string{keyRequest: share, keyMemory: memory}}
}

// resnet is one replica of the ResNet-50 example.
func resnet(name, share, memory string) tenant {
	t := probe(name, share, memory)
	t.script, t.maxInflight = resnetScript, resnetInflight
	return t
}

// temporal gives the tenant with a time share.
func (t tenant) temporal(request, limit float64) tenant {
	t.slice = maps.Clone(t.slice)
	t.slice[keySharing], t.slice[keyRequest], t.slice[keyLimit] = "temporal", fmt.Sprint(request), fmt.Sprint(limit)
	return t
}

// unbooked gives the tenant on the card with no slice, so that only the driver shares out the time.
func (b *bench) unbooked(t tenant) tenant {
	t.name, t.slice = t.name+"-time-sliced", nil
	t.override = []string{envDevices + "=" + b.card.uuid, envPipes + "=" + b.noPipes()}
	return t
}

// sight is what a probe sees.
type sight struct {
	PID, SMs, FreeMiB    int
	Torch, Device, Pipes string
}

func (b *bench) deployment(t tenant) types.FunctionDeployment {
	words := slices.Concat([]string{"env"}, t.override, []string{b.python, t.script}, t.args)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	annotations := maps.Clone(t.slice)
	if annotations != nil {
		annotations["kubeshare/GPUID"] = b.card.uuid
	}
	labels := map[string]string{"com.openfaas.scale.min": strconv.Itoa(t.replicas), "com.openfaas.scale.max": "0"}
	if t.scalesToZero {
		labels["com.openfaas.scale.zero"], labels["com.openfaas.scale.max"] = "true", strconv.Itoa(t.replicas)
	}
	return types.FunctionDeployment{
		Service: t.name, Namespace: namespace, Image: "host", EnvProcess: strings.Join(words, " "),
		// Random weights are as fast as trained ones, and the machine may have no network to download those from.
		EnvVars:     map[string]string{"PYTHONPATH": pythonPath(), "max_inflight": strconv.Itoa(t.maxInflight), "weights": "random"},
		Labels:      &labels,
		Annotations: &annotations,
	}
}

func (b *bench) deploy(ctx context.Context, t tenant) error {
	if _, err := b.api.Deploy(ctx, b.deployment(t)); err != nil {
		return fmt.Errorf("deploying %s: %w", t.name, err)
	}
	return nil
}

// status gives the count of ready replicas, and the text of faas-slice/status.
func (b *bench) status(ctx context.Context, t tenant) (int, string, error) {
	f, err := b.api.GetFunction(ctx, t.name, namespace)
	if err != nil {
		return 0, "", err
	}
	if f.Annotations == nil {
		return 0, "", errors.New("the function has no annotations")
	}
	return int(f.AvailableReplicas), (*f.Annotations)["faas-slice/status"], nil
}

// awaitReady gives up at the first replica that fails or has no room.
func (b *bench) awaitReady(ctx context.Context, t tenant) error {
	return await(ctx, t.name, func() (bool, error) {
		ready, status, err := b.status(ctx, t)
		if strings.Contains(status, " failing: ") || strings.Contains(status, " waiting: ") {
			err = errors.New(status)
		}
		return ready == t.replicas, err
	})
}

// start deploys tenants side by side, and returns once all are ready.
func (b *bench) start(ctx context.Context, tenants ...tenant) error {
	for _, t := range tenants {
		if err := b.deploy(ctx, t); err != nil {
			return err
		}
	}
	for _, t := range tenants {
		if err := b.awaitReady(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes the last tenant on the GPU, and returns once its processes and its bookings are gone.
func (b *bench) remove(ctx context.Context, t tenant) error {
	if err := b.delete(ctx, t); err != nil {
		return err
	}
	return b.awaitBookings(ctx, 0)
}

// awaitBookings waits until that many replicas are booked on the GPU.
func (b *bench) awaitBookings(ctx context.Context, count float64) error {
	return b.awaitMetric(ctx, b.card.series("replicas"), count)
}

// delete returns once the tenant's processes have ended.
func (b *bench) delete(ctx context.Context, t tenant) error {
	processes := b.processes(t)
	if err := b.api.DeleteFunction(ctx, t.name, namespace); err != nil {
		return fmt.Errorf("deleting %s: %w", t.name, err)
	}
	return await(ctx, t.name+" to end", func() (bool, error) { return !slices.ContainsFunc(processes, process.alive), nil })
}

// processes gives the first process of each of the tenant's replicas.
func (b *bench) processes(t tenant) []process {
	return slices.DeleteFunc(descendants(b.cmd.Process.Pid), func(p process) bool {
		return p.parent != b.cmd.Process.Pid || p.variable("OPENFAAS_NAME") != t.name
	})
}

// process gives the process of a tenant that has one replica.
func (b *bench) process(t tenant) (process, error) {
	found := b.processes(t)
	if len(found) != 1 {
		return process{}, fmt.Errorf("%s has %d processes for one replica", t.name, len(found))
	}
	return found[0], nil
}

// at gives the URL of a tenant's path, through the proxy.
func (b *bench) at(t tenant, path string) string { return b.url + "/function/" + t.name + path }

// look asks a probe what it sees. ResNet-50 tells only its device.
func (b *bench) look(ctx context.Context, t tenant) (sight, error) {
	s, err := callJSON[sight](ctx, b.at(t, "/"))
	return s, cmp.Or(err, b.checkDevice(s.Device))
}

// startOnGPU is start, and makes sure that no tenant has fallen back to the CPU.
func (b *bench) startOnGPU(ctx context.Context, tenants ...tenant) error {
	if err := b.start(ctx, tenants...); err != nil {
		return err
	}
	for _, t := range tenants {
		if _, err := b.look(ctx, t); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}

// startProbe starts one probe, and gives what it sees.
func (b *bench) startProbe(ctx context.Context, t tenant) (sight, error) {
	if err := b.start(ctx, t); err != nil {
		return sight{}, err
	}
	return b.look(ctx, t)
}
