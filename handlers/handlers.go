// Package handlers serves the OpenFaaS provider API over a back end.
// It imports no back end. Its Config is made of internal types, so other programs cannot use it.
package handlers

import (
	"context"
	"net/http"
	"strings"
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
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// functionStore stores functions and runs their replicas. A write has taken effect in the store when it returns.
type functionStore interface {
	Create(ctx context.Context, f *function.Function) error
	Update(ctx context.Context, f *function.Function) error
	Scale(ctx context.Context, ref function.Ref, replicas int) error
	// Wake gives a function that is at zero its minimum count, and leaves any other alone.
	Wake(ctx context.Context, ref function.Ref) error
	Delete(ctx context.Context, ref function.Ref) error
	Get(ctx context.Context, ref function.Ref) (types.FunctionStatus, error)
	List(ctx context.Context, namespace string) ([]types.FunctionStatus, error)
	// Consumption adds up the CPU and host memory that a function's replicas use.
	Consumption(ctx context.Context, ref function.Ref) (*types.FunctionUsage, error)
}

// leaser leases the best replica of "name" or "name.namespace".
type leaser interface {
	Lease(ctx context.Context, name string) (*routing.Lease, error)
}

// callCounter counts calls as a gateway does. The function that Begin gives, which may be nil, takes the call's status.
type callCounter interface {
	Begin(ref function.Ref, start time.Time) (done func(status int))
}

// Config is what the API is served over.
type Config struct {
	Functions  functionStore
	Namespaces namespaceStore
	Lookup     leaser
	Secrets    secretStore
	Groups     groupStore
	Profiles   profileStore
	Fleet      fleetReader
	Logs       logs.Requester
	Metrics    http.Handler
	OpenAI     openai.Config
	// Calls is used only where Standalone is set.
	Calls callCounter
	// Stopping is closed when the server begins to stop, and ends the log streams that would hold it up.
	Stopping <-chan struct{}

	Credentials      auth.BasicAuthCredentials
	DefaultNamespace string
	// Orchestration names the back end in /system/info.
	Orchestration string
	// Standalone does a gateway's part too.
	Standalone bool
	Limits     function.Limits
	// MaxBody, ReadTimeout and WriteTimeout bound a /system request.
	MaxBody                   int64
	ReadTimeout, WriteTimeout time.Duration
	// CallerTimeout is how long a client may stall a call or a log stream.
	CallerTimeout time.Duration
}

type api struct {
	Config
	proxy *proxy.Proxy
	// waking makes many calls to a function at zero cause one write.
	waking singleflight.Group
	// linking is held across a write that adds dependencies.
	linking sync.Mutex
	// naming is held across a write that takes a model's name.
	naming sync.Mutex
}

// handler answers, or gives the error to answer with.
type handler func(http.ResponseWriter, *http.Request) error

// New gives the whole API.
func New(config Config) http.Handler {
	a := &api{Config: config, proxy: proxy.New(config.CallerTimeout)}
	router := mux.NewRouter()
	if a.Standalone {
		router.PathPrefix("/async-function/").HandlerFunc(refuseAsync)
	}
	router.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {}).Methods(http.MethodGet, http.MethodHead)
	router.Handle("/metrics", a.Metrics).Methods(http.MethodGet)
	router.PathPrefix(ui.Path).Handler(ui.Handler()).Methods(http.MethodGet, http.MethodHead)
	// The address is relative, for an ingress that adds a prefix.
	router.HandleFunc("/{ui:(?:ui)?}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "."+ui.Path)
		w.WriteHeader(http.StatusFound)
	}).Methods(http.MethodGet)
	system := a.guard(a.system())
	router.Handle(fleetPath, fromAnyOrigin(system))
	router.PathPrefix("/system").Handler(system)
	byModel := a.byModel()

	// Calls pass the router by. It would clean their paths, and copy each request twice.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, functionPrefix):
			a.invoke(w, r)
		case openai.Serves(r.URL.Path):
			byModel.ServeHTTP(w, r)
		default:
			router.ServeHTTP(w, r)
		}
	})
}

func (a *api) system() http.Handler {
	router := mux.NewRouter()
	route := func(method, path string, handle handler) {
		router.Methods(method).Path("/system" + path).HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				refusal.Write(w, err)
			}
		})
	}
	route(http.MethodGet, "/functions", a.list)
	route(http.MethodPost, "/functions", a.deploy(a.Functions.Create))
	route(http.MethodPut, "/functions", a.deploy(a.Functions.Update))
	route(http.MethodDelete, "/functions", a.delete)
	route(http.MethodGet, "/function/{name}", a.status)
	route(http.MethodPost, "/scale-function/{name}", a.scale)
	route(http.MethodGet, "/secrets", a.listSecrets)
	route(http.MethodPost, "/secrets", a.writeSecret(a.Secrets.CreateSecret))
	route(http.MethodPut, "/secrets", a.writeSecret(a.Secrets.UpdateSecret))
	route(http.MethodDelete, "/secrets", a.deleteSecret)
	route(http.MethodGet, "/logs", a.streamLogs)
	route(http.MethodGet, "/namespaces", a.listNamespaces)
	route(http.MethodPost, "/namespace{slash:/?}", a.createNamespace)
	route(http.MethodPost, "/namespace/{name}", a.createNamespace)
	route(http.MethodGet, "/namespace/{name}", a.getNamespace)
	route(http.MethodPut, "/namespace/{name}", a.updateNamespace)
	route(http.MethodDelete, "/namespace/{name}", a.deleteNamespace)
	route(http.MethodGet, "/info", a.info)
	route(http.MethodGet, "/fleet", a.fleet)
	route(http.MethodGet, "/groups", a.listGroups)
	route(http.MethodPut, "/groups", a.putGroup)
	route(http.MethodDelete, "/group/{name}", a.deleteGroup)
	route(http.MethodPost, "/function/{name}/copies", a.createCopy)
	route(http.MethodPut, "/function/{name}/lease", a.renewCopy)
	route(http.MethodPut, "/function/{name}/profile", a.storeSpeeds)
	route(http.MethodPut, "/function/{name}/slice", a.resize)
	return router
}

// guard puts the password and the limits before all of /system, unknown paths included.
func (a *api) guard(next http.Handler) http.Handler {
	crossSite := http.NewCrossOriginProtection()
	return auth.DecorateWithBasicAuth(func(w http.ResponseWriter, r *http.Request) {
		// A browser that remembers the password adds it to any page's request.
		if crossSite.Check(r) != nil {
			refusal.Write(w, refusal.New(http.StatusForbidden, "a write to /system from another site's page is refused; use faas-cli or curl"))
			return
		}
		if r.ContentLength > a.MaxBody {
			w.Header().Set("Connection", "close")
			refusal.Write(w, a.tooLarge())
			return
		}
		// Only a test's recorder lacks deadlines.
		control, now := http.NewResponseController(w), time.Now()
		// With no body to read, the server is watching for the client to leave, and would take the deadline for that.
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(now.Add(a.ReadTimeout))
		}
		_ = control.SetWriteDeadline(now.Add(a.WriteTimeout))
		r.Body = http.MaxBytesReader(w, r.Body, a.MaxBody)
		next.ServeHTTP(w, r)
	}, &a.Credentials)
}
