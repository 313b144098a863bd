// Package harness drives a running provider as its users do, for the tests of both back ends.
package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/logs"
	"github.com/openfaas/faas-provider/types"
	sdk "github.com/openfaas/go-sdk"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/test/internal/echo"
)

// Patience is how long a test waits for anything. No test measures speed.
const Patience = 90 * time.Second

// Provider is a provider under test.
type Provider struct {
	*sdk.Client
	URL, Password string
	// Image and Command run the test function.
	Image, Command string
	// NoLimits says that its container engine cannot limit CPU or memory.
	NoLimits bool
	// Binary is a faas-slice for the commands that talk to it.
	Binary string
	// Routers gives the URL of each provider behind URL.
	Routers func() []string
	// Agents gives those of the nodes' agents. It is nil on one machine.
	Agents func() []string
	// Specs, where set, gives all that the cluster shows of a function and its pods.
	Specs func(name string) string
}

// Nodes gives a Provider whose metrics are those of the machines that have the GPUs.
func (p *Provider) Nodes() *Provider {
	if p.Agents == nil {
		return p
	}
	urls := p.Agents()
	return &Provider{Routers: func() []string { return urls }}
}

var httpClient = &http.Client{
	// A call is lost if it is sent just as the server closes its connection, so the client closes first. The provider gives
	// a connection 10 s for its first request, and Go's client keeps spare connections that have had none.
	Timeout:       Patience,
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 5 * time.Second, TLSClientConfig: testcert.ClientConfig()},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// CloseConnections forgets connections whose other end may have lost power.
func CloseConnections() { httpClient.CloseIdleConnections() }

// Connect makes a Provider.
func Connect(address, password, image, command string) *Provider {
	gateway, _ := url.Parse(address)
	return &Provider{
		Client: sdk.NewClient(gateway, &sdk.BasicAuth{Username: "admin", Password: password}, httpClient),
		URL:    address, Password: password, Image: image, Command: command, Routers: func() []string { return []string{address} },
	}
}

// Eventually repeats a check until it gives no error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(min(10*time.Millisecond+time.Since(start)/10, 250*time.Millisecond)) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > Patience {
			t.Fatalf("still after %s: %v", Patience, err)
		}
	}
}

// AwaitPort waits until a TCP address accepts a connection. Each try has a second, since a Service that has no route yet never answers.
func AwaitPort(t testing.TB, address string) {
	t.Helper()
	Eventually(t, func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Function gives a deployment of the test function. Each setting is "key=value", for a label, an annotation or
// a variable as the key's form tells, or a flag of the function.
func (p *Provider) Function(name string, settings ...string) types.FunctionDeployment {
	labels, annotations := map[string]string{}, map[string]string{}
	d := types.FunctionDeployment{
		Service: name, Image: p.Image, EnvProcess: p.Command, EnvVars: map[string]string{}, Labels: &labels, Annotations: &annotations,
	}
	for _, setting := range settings {
		switch key, value, _ := strings.Cut(setting, "="); {
		case strings.HasPrefix(key, "-"):
			d.EnvVars["TESTFN_FLAGS"] += " " + setting
		case strings.HasPrefix(key, "com.openfaas.scale."):
			labels[key] = value
		case strings.ContainsAny(key, "/."):
			annotations[key] = value
		default:
			d.EnvVars[key] = value
		}
	}
	return d
}

// MustDeploy deploys a function, and removes it when the test ends.
func (p *Provider) MustDeploy(t testing.TB, d types.FunctionDeployment) {
	t.Helper()
	if status, err := p.Deploy(t.Context(), d); err != nil || status != http.StatusAccepted {
		t.Fatalf("deploying %s: %d, %v", d.Service, status, err)
	}
	t.Cleanup(func() { _ = p.DeleteFunction(context.Background(), d.Service, d.Namespace) })
}

// MustUpdate deploys over a function.
func (p *Provider) MustUpdate(t testing.TB, d types.FunctionDeployment) {
	t.Helper()
	if status, err := p.Update(t.Context(), d); err != nil || status != http.StatusAccepted {
		t.Fatalf("updating %s: %d, %v", d.Service, status, err)
	}
}

// Must fails the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// AwaitStatus waits until a function's faas-slice/status holds all of the texts.
func (p *Provider) AwaitStatus(t testing.TB, name string, texts ...string) (status types.FunctionStatus) {
	t.Helper()
	name, namespace, _ := strings.Cut(name, ".")
	Eventually(t, func() (err error) {
		if status, err = p.GetFunction(t.Context(), name, namespace); err != nil {
			return err
		}
		return Contains((*status.Annotations)["faas-slice/status"], texts...)
	})
	return status
}

// AwaitReady waits until a function has that many replicas, all ready and of its latest version.
func (p *Provider) AwaitReady(t testing.TB, name string, replicas int) {
	t.Helper()
	want := fmt.Sprintf("%d of %d replicas ready", replicas, replicas)
	Eventually(t, func() error {
		if got := (*p.AwaitStatus(t, name, want).Annotations)["faas-slice/status"]; strings.Contains(got, "older") {
			return fmt.Errorf("the status is %q", got)
		}
		return nil
	})
}

// Contains gives an error unless the text holds all of the parts.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q lacks %q", text, part)
		}
	}
	return nil
}

// Response is a reply that has been read.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request, and reads all of the reply.
func Send(request *http.Request) (Response, error) {
	response, err := httpClient.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
}

// Request prepares a request with the password.
func (p *Provider) Request(t testing.TB, method, path, body string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, p.URL+path, strings.NewReader(body))
	Must(t, err)
	request.SetBasicAuth("admin", p.Password)
	return request
}

// Do makes a request with the password.
func (p *Provider) Do(t testing.TB, method, path, body string) Response {
	t.Helper()
	response, err := Send(p.Request(t, method, path, body))
	Must(t, err)
	return response
}

// TryCall calls the test function at "name[/path][?query]", without the password.
func (p *Provider) TryCall(ctx context.Context, target string) (echo.Reply, error) {
	var reply echo.Reply
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+"/function/"+target, strings.NewReader("hello"))
	if err != nil {
		return reply, err
	}
	response, err := Send(request)
	if err != nil {
		return reply, err
	}
	if response.Status != http.StatusOK {
		return reply, fmt.Errorf("calling %s: %d %s", target, response.Status, response.Body)
	}
	return reply, json.Unmarshal([]byte(response.Body), &reply)
}

// Call is TryCall that must succeed.
func (p *Provider) Call(t testing.TB, target string) echo.Reply {
	t.Helper()
	reply, err := p.TryCall(t.Context(), target)
	Must(t, err)
	return reply
}

// Logs gives the lines for a query such as "name=f&tail=2".
func (p *Provider) Logs(t testing.TB, query string) (messages []logs.Message) {
	t.Helper()
	response := p.Do(t, http.MethodGet, "/system/logs?"+query, "")
	if response.Status != http.StatusOK || response.Header.Get("Content-Type") != "application/x-ndjson" {
		t.Fatalf("the logs gave %+v", response)
	}
	for line := range strings.Lines(response.Body) {
		var message logs.Message
		Must(t, json.Unmarshal([]byte(line), &message))
		messages = append(messages, message)
	}
	return messages
}
