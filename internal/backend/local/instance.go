package local

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// instance is one run of a replica: a host process or a container.
type instance interface {
	Exited() <-chan struct{}
	Ending() failure.End
	Listening() []netip.AddrPort
	Owns(pid int) bool
	End(grace time.Duration) error
}

// inherited are the provider's variables that a host process gets. The rest may hold the provider's own secrets.
var inherited = []string{"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"}

// envSecretsPath tells a host process where its secrets are, since nothing can be mounted for it.
const envSecretsPath = "secret_mount_path"

// envCallURL tells a replica where it calls other functions.
const envCallURL = "FAAS_SLICE_CALL_URL"

func (p *Provider) scratchRoot() string { return filepath.Join(p.config.State.Path, "scratch") }

// supplies are what one instance is given.
type supplies struct {
	endpoint model.Endpoint
	// image is the zero value for a host process.
	image container.Image
	// scratch is a folder for its files, which the caller removes. The other folders are empty where it has none.
	scratch, model, cache string
	secretEnv             map[string]string
}

func (s supplies) secrets() string { return filepath.Join(s.scratch, "secrets") }

// launch starts an instance.
func (r *replica) launch(s supplies, onLine func(string)) (instance, error) {
	p, f := r.provider, r.function
	var modelErr, cacheErr, secretErr error
	s.model, modelErr = p.modelDir(f)
	s.cache, cacheErr = p.cacheDir(f)
	s.secretEnv, secretErr = p.secrets.variables(f)
	if err := cmp.Or(modelErr, cacheErr, secretErr, p.secrets.copyTo(s.secrets(), f)); err != nil {
		return nil, err
	}
	sink := lines.Sink{Secrets: slices.Collect(maps.Values(s.secretEnv)), OnLine: onLine}
	if f.OnHost() {
		return r.launchProcess(s, sink)
	}
	return r.launchContainer(s, sink)
}

// environment adds the function's own variables and those of its folders and its slice to a base.
func (r *replica) environment(base map[string]string, model, cache, pipes string) map[string]string {
	base["OPENFAAS_NAME"] = r.function.Name
	maps.Copy(base, r.function.Server.FolderEnv(model, cache))
	maps.Copy(base, r.function.Deployment.EnvVars)
	maps.Copy(base, sliceenv.For(r.first, r.card, pipes))
	return base
}

func pairs(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

func (r *replica) launchProcess(s supplies, sink lines.Sink) (instance, error) {
	base := map[string]string{envCallURL: r.provider.config.URL}
	for _, name := range inherited {
		if value, found := os.LookupEnv(name); found {
			base[name] = value
		}
	}
	env := r.environment(base, s.model, s.cache, r.provider.mps(r.card.UUID).Pipes())
	maps.Copy(env, s.secretEnv)
	_, env["port"], _ = strings.Cut(s.endpoint.Address, ":")
	if len(r.function.Deployment.Secrets) > 0 {
		env[envSecretsPath] = s.secrets()
	}
	argv, _ := r.function.Argv(env)
	process, err := r.provider.keeper.Start(s.endpoint.ID, argv, pairs(env), sink)
	if _, lookUpErr := exec.LookPath(argv[0]); err != nil && (lookUpErr != nil || errors.Is(err, syscall.ENOEXEC)) {
		return nil, failure.NoCommand(sink.Hide(err.Error()))
	}
	return process, err
}
