// Package handlers serves the OpenFaaS provider API, function calls and the web page over either back end. Its Config
// is made of internal types, so other programs cannot use the package.
package handlers

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/mux"
	"github.com/openfaas/faas-provider/auth"
	"github.com/openfaas/faas-provider/logs"
	"github.com/openfaas/faas-provider/types"
	"golang.org/x/sync/singleflight"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/observe/ui"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/internal/traffic/crossorigin"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// functionStore stores functions and runs their replicas. When a write returns, it has taken effect in the store.
type functionStore interface {
	Create(ctx context.Context, f *function.Function) error
	Update(ctx context.Context, f *function.Function) error
	// Admit returns the error with which Create or Update would refuse what the function asks for.
	Admit(ctx context.Context, f *function.Function) error
	Scale(ctx context.Context, ref function.Ref, replicas int) error
	// Wake scales a function that is at zero replicas up to its minimum, and leaves any other function alone.
	Wake(ctx context.Context, ref function.Ref) error
	Delete(ctx context.Context, ref function.Ref) error
	Get(ctx context.Context, ref function.Ref) (types.FunctionStatus, error)
	List(ctx context.Context, namespace string) ([]types.FunctionStatus, error)
	// Consumption adds up the CPU and host memory that a function's replicas use.
	Consumption(ctx context.Context, ref function.Ref) (*types.FunctionUsage, error)
}

// leaser picks the replica for a call to a function, which is given as "name" or "name.namespace". The target is
// the path and query that the replica will get.
type leaser interface {
	LeaseFor(ctx context.Context, name, target string) (*routing.Lease, error)
}

// callCounter counts calls as the OpenFaaS gateway does. Begin returns a function to call with the call's final status,
// or nil.
type callCounter interface {
	Begin(ref function.Ref, target string, start time.Time) (done func(status int))
}

// Config has the back end's stores and the settings that the API is served with.
type Config struct {
	Functions  functionStore
	Namespaces namespaceStore
	// Defaults, where set, fills in a deployment's engine and weights.
	Defaults func(context.Context, types.FunctionDeployment) (types.FunctionDeployment, error)
	// Lookup picks the replica for each call.
	Lookup   leaser
	Secrets  secretStore
	Groups   groupStore
	Profiles profileStore
	Fleet    fleetReader
	Weights  weightsStore
	Logs     logs.Requester
	Metrics  http.Handler
	OpenAI   openai.Config
	// Access checks the keys of calls. Where it is nil, no call needs one.
	Access *access.Control
	// Keys stores the keys on the keyring of Access, and MaxKeys is the most that there may be.
	Keys    keyStore
	MaxKeys int
	// CORSOrigins are the origins whose pages may call functions. Where there are none, functions answer for themselves.
	CORSOrigins []crossorigin.Origin
	// Health, where set, returns an error while /healthz should fail. It must not block, and the error must name no path.
	Health func() error
	// Calls keeps the gateway's metrics. It is used only if Standalone is set.
	Calls callCounter
	// Tokens, where set, is given the tokens of each call to a model.
	Tokens *usage.Ledger
	// Stopping is closed when the server begins to stop. It ends the log streams, which would delay the shutdown.
	Stopping <-chan struct{}

	// Login has the user name and the password of /system. Where it is nil, they are Credentials, for good.
	Login            *credentials.Login
	Credentials      auth.BasicAuthCredentials
	DefaultNamespace string
	// Orchestration names the back end in /system/info.
	Orchestration string
	// Standalone says that no OpenFaaS gateway is in front, so the provider adds a gateway's headers and metrics.
	Standalone bool
	Limits     function.Limits
	// MaxBody, ReadTimeout and WriteTimeout bound the size and the duration of a request to /system.
	MaxBody                   int64
	ReadTimeout, WriteTimeout time.Duration
	// CallerTimeout is how long a client may stall a call or a log stream.
	CallerTimeout time.Duration
}

type api struct {
	Config
	proxy *proxy.Proxy
	// modelServers remembers how each replica takes being asked for usage.
	modelServers usage.Servers
	// wakes merges the wakes of concurrent calls to a function at zero replicas into one write.
	wakes singleflight.Group
	// dependenciesMu is held across each write that adds dependencies between functions.
	dependenciesMu sync.Mutex
	// modelNamesMu is held across each write that claims an OpenAI model name.
	modelNamesMu sync.Mutex
	// modelAPI serves /v1.
	modelAPI *openai.Handler
	// newKeysMu is held from the counting of the API keys until a new one is stored.
	newKeysMu sync.Mutex
}

// handler writes a successful response itself, or returns the error that the client should get.
type handler func(http.ResponseWriter, *http.Request) error

// New returns the handler for all of the provider's routes.
func New(config Config) http.Handler {
	a := &api{Config: config, proxy: proxy.New(config.CallerTimeout)}
	if a.Login == nil {
		a.Login = credentials.Fixed(a.Credentials)
	}
	if a.Access == nil {
		a.Access = access.NewControl()
	}
	if a.OpenAI.Bodies == nil {
		a.OpenAI.Bodies = memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)
	}
	router := mux.NewRouter()
	if a.Standalone {
		router.PathPrefix(asyncPrefix).HandlerFunc(refuseAsync)
	}
	router.HandleFunc("/healthz", a.healthz).Methods(http.MethodGet, http.MethodHead)
	router.HandleFunc("/readyz", readyz).Methods(http.MethodGet, http.MethodHead)
	router.Handle("/metrics", a.Metrics).Methods(http.MethodGet)
	router.PathPrefix(ui.Path).Handler(ui.Handler()).Methods(http.MethodGet, http.MethodHead)
	// The redirect to the web page is relative, so that it works behind an ingress that adds a path prefix.
	router.HandleFunc("/{ui:(?:ui)?}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "."+ui.Path)
		w.WriteHeader(http.StatusFound)
	}).Methods(http.MethodGet)
	system := a.guard(a.withinBodyBudget(a.systemRoutes()))
	router.Handle(fleetPath, allowAnyOrigin(system))
	router.PathPrefix("/system").Handler(system)
	return a.withCallRoutes(router)
}

// systemRoutes returns the routes under /system, without authentication.
func (a *api) systemRoutes() http.Handler {
	router := mux.NewRouter()
	route := func(method, path string, handle handler) {
		router.Methods(method).Path("/system" + path).HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				refusal.Write(w, err)
			}
		})
	}
	route(http.MethodGet, "/functions", a.listFunctions)
	route(http.MethodPost, "/functions", a.deploy(a.Functions.Create))
	route(http.MethodPut, "/functions", a.deploy(a.Functions.Update))
	route(http.MethodDelete, "/functions", a.deleteFunction)
	route(http.MethodPost, "/defaults", a.showDefaults)
	route(http.MethodPost, "/check", a.checkFunction)
	route(http.MethodPut, "/function/{name}/stack", a.setStack)
	route(http.MethodGet, "/function/{name}", a.functionStatus)
	route(http.MethodPost, "/scale-function/{name}", a.scale)
	route(http.MethodGet, "/secrets", a.listSecrets)
	route(http.MethodPost, "/secrets", a.writeSecret(a.Secrets.CreateSecret))
	route(http.MethodPut, "/secrets", a.writeSecret(a.Secrets.UpdateSecret))
	route(http.MethodDelete, "/secrets", a.deleteSecret)
	route(http.MethodGet, "/keys", a.listKeys)
	route(http.MethodPost, "/keys", a.createKey)
	route(http.MethodDelete, "/keys", a.revokeKey)
	route(http.MethodDelete, "/keys/{name}", a.revokeKey)
	route(http.MethodGet, "/logs", a.streamLogs)
	route(http.MethodGet, "/namespaces", a.listNamespaces)
	route(http.MethodPost, "/namespace{slash:/?}", a.createNamespace)
	route(http.MethodPost, "/namespace/{name}", a.createNamespace)
	route(http.MethodGet, "/namespace/{name}", a.getNamespace)
	route(http.MethodPut, "/namespace/{name}", a.updateNamespace)
	route(http.MethodDelete, "/namespace/{name}", a.deleteNamespace)
	route(http.MethodGet, "/info", a.info)
	route(http.MethodGet, "/fleet", a.fleet)
	route(http.MethodGet, "/weights", a.answerWithWeights(weightsStore.StoredWeights))
	route(http.MethodDelete, "/weights", a.answerWithWeights(weightsStore.PruneWeights))
	route(http.MethodGet, "/groups", a.listGroups)
	route(http.MethodPut, "/groups", a.putGroup)
	route(http.MethodDelete, "/group/{name}", a.deleteGroup)
	route(http.MethodPost, "/function/{name}/copies", a.createCopy)
	route(http.MethodPut, "/function/{name}/lease", a.renewCopy)
	route(http.MethodPut, "/function/{name}/profile", a.storeSpeeds)
	route(http.MethodPut, "/function/{name}/slice", a.resize)
	return router
}

// guard applies basic authentication, cross-site protection and the request limits to all of /system, unknown paths
// included.
func (a *api) guard(next http.Handler) http.Handler {
	crossSite := http.NewCrossOriginProtection()
	return a.requireLogin(func(w http.ResponseWriter, r *http.Request) {
		// A browser that remembers the password adds the password to a request from any site's page.
		if crossSite.Check(r) != nil {
			refusal.Write(w, refusal.New(http.StatusForbidden,
				"a write to /system from another site's page is refused; use faas-cli or curl"))
			return
		}
		if r.ContentLength > a.MaxBody {
			w.Header().Set("Connection", "close")
			refusal.Write(w, a.tooLarge())
			return
		}
		// Only a test's response recorder fails to set a deadline, so those errors are ignored.
		control, now := http.NewResponseController(w), time.Now()
		// With no body to read, the server is already reading the connection to detect a hang-up, and would mistake an
		// expired read deadline for one.
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(now.Add(a.ReadTimeout))
		}
		_ = control.SetWriteDeadline(now.Add(a.WriteTimeout))
		r.Body = http.MaxBytesReader(w, r.Body, a.MaxBody)
		next.ServeHTTP(w, r)
	})
}
