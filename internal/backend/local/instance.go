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
	"github.com/faas-slice/faas-slice/internal/backend/local/hostproc"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// instance is one run of a replica: a host process or a container. Each restart of a replica makes a new instance.
type instance interface {
	// Exited returns a channel that is closed once the instance has exited.
	Exited() <-chan struct{}
	// ExitStatus says how the instance exited. It is valid only after Exited is closed.
	ExitStatus() failure.ExitInfo
	// Listening returns the addresses on which the instance's processes listen.
	Listening() []netip.AddrPort
	// Owns tells whether a process belongs to the instance.
	Owns(pid int) bool
	// End sends SIGTERM, and SIGKILL after the grace period.
	End(grace time.Duration) error
}

// inheritedVariables are the provider's environment variables that a host process inherits. The others are withheld, as
// they may contain the provider's own secrets.
var inheritedVariables = []string{"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"}

// envSecretsPath is the variable that tells a host process where its secrets are, since nothing can be mounted for it.
const envSecretsPath = "secret_mount_path"

// envCallURL is the variable that tells a replica the URL at which to call other functions.
const envCallURL = "FAAS_SLICE_CALL_URL"

// launchInputs are the resources that one instance is started with.
type launchInputs struct {
	endpoint model.Endpoint
	// image is the zero value for a host process.
	image container.Image
	// scratch is the instance's temporary folder, which the caller of launch removes.
	scratch string
	// model and cache are the function's weights folder and cache folder. Each is empty if the function has none.
	model, cache string
	// secretEnv has the environment variables whose values come from secrets.
	secretEnv map[string]string
}

func (in launchInputs) secretsDir() string { return filepath.Join(in.scratch, "secrets") }

// launch completes the inputs with the function's folders and secrets, and starts an instance.
func (r *replica) launch(in launchInputs) (*run, error) {
	p, f := r.provider, r.function
	var modelErr, cacheErr, secretErr error
	in.model, modelErr = p.modelDir(f)
	in.cache, cacheErr = p.cacheDir(f, in.scratch)
	in.secretEnv, secretErr = p.secrets.variables(f)
	if err := cmp.Or(modelErr, p.checkWeights(f), cacheErr, secretErr, p.secrets.copyTo(in.secretsDir(), f)); err != nil {
		return nil, err
	}
	state := runState{
		Endpoint: in.endpoint, Scratch: in.scratch, Secrets: slices.Collect(maps.Values(in.secretEnv)), Began: time.Now(),
	}
	if f.OnHost() {
		process, err := r.launchProcess(in, lines.Sink{Secrets: state.Secrets})
		if err != nil {
			return nil, err
		}
		return &run{instance: process, child: process.Child, runState: state}, nil
	}
	c, err := r.launchContainer(in)
	if err != nil {
		return nil, err
	}
	return &run{instance: c, child: c.Child, runState: state}, nil
}

// environment adds to base the function's own variables, and those that describe its folders and its GPU slice. The
// arguments model, cache and pipes (the MPS pipe directory) are paths as the instance sees them.
func (r *replica) environment(base map[string]string, model, cache, pipes string) map[string]string {
	base["OPENFAAS_NAME"] = r.function.Name
	maps.Copy(base, r.function.Server.FolderEnv(model, cache))
	maps.Copy(base, r.function.Deployment.EnvVars)
	maps.Copy(base, sliceenv.For(r.initialBooking, r.gpu, pipes))
	return base
}

// environList formats an environment as sorted NAME=value strings.
func environList(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// launchProcess starts one instance of the replica as a host process.
func (r *replica) launchProcess(in launchInputs, secrets lines.Sink) (*hostproc.Process, error) {
	base := map[string]string{envCallURL: r.provider.config.URL}
	for _, name := range inheritedVariables {
		if value, found := os.LookupEnv(name); found {
			base[name] = value
		}
	}
	env := r.environment(base, in.model, in.cache, r.provider.mps(r.gpu.UUID).Pipes())
	maps.Copy(env, in.secretEnv)
	_, env["port"], _ = strings.Cut(in.endpoint.Address, ":")
	if len(r.function.Deployment.Secrets) > 0 {
		env[envSecretsPath] = in.secretsDir()
	}
	argv, _ := r.function.Argv(env) // checkRunnable has checked the error.
	process, err := r.provider.tracker.Start(in.endpoint.ID, argv, environList(env))
	if _, lookUpErr := exec.LookPath(argv[0]); err != nil && (lookUpErr != nil || errors.Is(err, syscall.ENOEXEC)) {
		return nil, failure.NoCommand(secrets.Hide(err.Error()))
	}
	return process, err
}
