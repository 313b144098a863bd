package bench_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// contender is a balancer with replicas of its own. Every replica is a process of the same test function.
type contender struct {
	name, url string
	replicas  []string
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

func spawnReplicas(ctx context.Context, b *testing.B, count int) (addresses []string) {
	for range count {
		address := freeAddress(b)
		harness.Spawn(ctx, b, []string{"port=" + strings.TrimPrefix(address, "127.0.0.1:")}, binaries.Function)
		harness.AwaitPort(b, address)
		addresses = append(addresses, address)
	}
	return addresses
}

func writeConfig(b *testing.B, name, text string) string {
	path := filepath.Join(b.TempDir(), name)
	harness.Must(b, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func get(url string) (harness.Response, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return harness.Response{}, err
	}
	return harness.Send(request)
}

func traefik(ctx context.Context, b *testing.B, replicas int) contender {
	address, c := freeAddress(b), contender{name: "Traefik", replicas: spawnReplicas(ctx, b, replicas)}
	config := "http:\n  routers:\n    all: {rule: 'PathPrefix(`/`)', service: all}\n    up: {rule: 'Path(`/is-configured`)', service: noop@internal}\n" +
		"  services:\n    all:\n      loadBalancer:\n        strategy: leasttime\n        servers:\n"
	for _, replica := range c.replicas {
		config += "          - url: http://" + replica + "\n"
	}
	harness.Spawn(ctx, b, nil, "traefik", "--global.checknewversion=false", "--global.sendanonymoususage=false",
		"--entrypoints.web.address="+address, "--providers.file.filename="+writeConfig(b, "traefik.yml", config))
	c.url = "http://" + address
	harness.Eventually(b, func() error {
		if response, err := get(c.url + "/is-configured"); err != nil || response.Status != http.StatusTeapot {
			return fmt.Errorf("Traefik answers %d: %w", response.Status, err)
		}
		return nil
	})
	return c
}

func haproxy(ctx context.Context, b *testing.B, replicas int, serverOptions string) contender {
	addresses := spawnReplicas(ctx, b, replicas)
	return contender{name: "HAProxy", url: startHAProxy(ctx, b, addresses, "", serverOptions).url, replicas: addresses}
}

// balancer is one process that takes calls.
type balancer struct {
	url string
	pid int
}

// startHAProxy balances with leastconn. The options are lines of its proxy's section, and words after each server.
func startHAProxy(ctx context.Context, b *testing.B, replicas []string, proxyOptions, serverOptions string) balancer {
	address := freeAddress(b)
	config := "global\n maxconn 4000\ndefaults\n mode http\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n timeout queue 1m\n" +
		"listen all\n bind " + address + "\n balance leastconn\n http-reuse always\n" + proxyOptions
	for i, replica := range replicas {
		config += fmt.Sprintf(" server r%d %s %s\n", i, replica, serverOptions)
	}
	pid := harness.Spawn(ctx, b, nil, "haproxy", "-db", "-f", writeConfig(b, "haproxy.cfg", config))
	harness.AwaitPort(b, address)
	return balancer{url: "http://" + address, pid: pid}
}

// ours deploys a new function, and learns its replicas' addresses from their logs, so that the router has seen no call.
func ours(ctx context.Context, b *testing.B, p *harness.Local, name string, replicas int, settings ...string) contender {
	_, err := p.Deploy(ctx, p.Function(name, append(settings, fmt.Sprint("com.openfaas.scale.min=", replicas))...))
	harness.Must(b, err)
	p.AwaitReady(b, name, replicas)
	c := contender{name: name, url: p.URL + "/function/" + name}
	harness.Eventually(b, func() error {
		c.replicas = nil
		for _, message := range p.Logs(b, "name="+name) {
			c.replicas = append(c.replicas, strings.TrimPrefix(message.Text, "listening on "))
		}
		if len(c.replicas) != replicas {
			return fmt.Errorf("%s has the replicas %v", name, c.replicas)
		}
		return nil
	})
	return c
}

func remove(b *testing.B, p *harness.Local, names ...string) {
	for _, name := range names {
		_ = p.DeleteFunction(b.Context(), name, "")
	}
}
