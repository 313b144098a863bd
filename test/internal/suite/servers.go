package suite

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// get gives the body of the test function's reply.
func get(t *testing.T, p *harness.Provider, target string) string {
	t.Helper()
	return p.Do(t, http.MethodGet, "/function/"+target, "").Body
}

// Refused requires a 400 that holds all of the words.
func Refused(t *testing.T, p *harness.Provider, d types.FunctionDeployment, words ...string) {
	t.Helper()
	if status, err := p.Deploy(t.Context(), d); status != http.StatusBadRequest || harness.Contains(fmt.Sprint(err), words...) != nil {
		t.Errorf("%v gave %d, %v", *d.Annotations, status, err)
	}
}

func stockImageGetsItsPortCommandAndArguments(t *testing.T, p *harness.Provider) {
	command, listen := "/app", ":$(port)"
	if p.Image == "host" {
		command, listen = p.Command, "127.0.0.1"+listen
	}
	const args = " -- $(WHO) $$(WHO) $(NOBODY) $WHO 'two words' \"\" ; `id` > * #"
	d := p.Function("stock", "WHO=a 'b", "faas-slice/port=8000", "faas-slice/command="+command, "faas-slice/args=-listen "+listen+args)
	d.EnvProcess = ""
	p.MustDeploy(t, d)
	if got := p.Call(t, "stock").Args; !slices.Equal(got, []string{"a 'b", "$(WHO)", "$(NOBODY)", "$WHO", "two words", "", ";", "`id`", ">", "*", "#"}) {
		t.Errorf("its arguments are %q", got)
	}
}

func badServerKeysAre400AndNamed(t *testing.T, p *harness.Provider) {
	for setting, words := range map[string]string{
		"faas-slice/args=--name 'open":  "close its quotes",
		`faas-slice/command=["a", "b]`:  "close its quotes",
		"faas-slice/port=http":          "is not a port",
		"faas-slice/shm-size=1":         "no unit means bytes",
		"faas-slice/secret-env=A=other": "must name one of the function's secrets",
		"faas-slice/model=../weights":   "",
		"faas-slice/model=pvc://absent": "",
		"faas-slice/cache=pvc://absent": "",
	} {
		Refused(t, p, p.Function("misspelt", setting), strings.Split(setting, "=")[0], words)
	}
	d := p.Function("misspelt", "faas-slice/secret-env=A=absent")
	d.Secrets = []string{"absent"}
	Refused(t, p, d, "faas-slice/secret-env", "does not exist")
}

func secretVariableReachesTheReplicaAlone(t *testing.T, p *harness.Provider) {
	const token = "hf_swordfish $(HOME) '=#"
	requireStatus(t, 202)(p.CreateSecret(t.Context(), types.Secret{Name: "hf-token", Value: token}))
	d := p.Function("gated-model", "faas-slice/secret-env=HF_TOKEN=hf-token", "faas-slice/args=-- --token=$(HF_TOKEN)")
	d.Secrets = []string{"hf-token"}
	p.MustDeploy(t, d)
	if reply := p.Call(t, "gated-model"); reply.Env["HF_TOKEN"] != token || !slices.Equal(reply.Args, []string{"--token=" + token}) {
		t.Errorf("it has %v and %q", reply.Env, reply.Args)
	}
	if p.Specs != nil {
		if specs := p.Specs("gated-model"); !strings.Contains(specs, "gated-model") || strings.Contains(specs, "swordfish") {
			t.Errorf("its spec is %s", specs)
		}
	}
	get(t, p, "gated-model/print?line="+url.QueryEscape("401 for "+token))
	p.Do(t, http.MethodPost, "/function/gated-model?exit=1", "x")
	p.AwaitStatus(t, "gated-model", "1 of 1 replicas ready", `exited with code 1 after printing "401 for [secret]"`)
	harness.Eventually(t, func() error {
		if got := texts(p.Logs(t, "name=gated-model")); !slices.Equal(got, []string{"listening", "401 for [secret]", "listening"}) {
			return fmt.Errorf("its lines are %q", got)
		}
		return nil
	})
	harness.Must(t, p.DeleteSecret(t.Context(), "hf-token", ""))
}

func sharedMemoryIsLargeAndPrivate(t *testing.T, p *harness.Provider) {
	if p.Image == "host" {
		t.Skip("a host process has the machine's")
	}
	for name, setting := range map[string]string{"loader": quarter, "neighbour": quarter, "cramped": "faas-slice/shm-size=8Mi"} {
		d := p.Function(name, setting)
		d.ReadOnlyRootFilesystem = true
		p.MustDeploy(t, d)
	}
	for _, step := range [][2]string{
		{"loader/write?path=/dev/shm/batch&bytes=536870912", ""},
		{"neighbour/read?path=/dev/shm/batch", "open /dev/shm/batch: no such file or directory\n"},
		{"cramped/write?path=/dev/shm/batch&bytes=16777216", "write /dev/shm/batch: no space left on device\n"},
	} {
		if got := get(t, p, step[0]); got != step[1] {
			t.Errorf("%s gives %.200q", step[0], got)
		}
	}
}

var timeSoFar = regexp.MustCompile(`1 starting for \d+s`)

func slowStartIsTimedAndWaitedFor(t *testing.T, p *harness.Provider) {
	// It is idle for longer than it may be, and the calls wait for longer than it may be silent and then take turns.
	p.MustDeploy(t, p.Function("heavy", "-start-after=8s", "exec_timeout=5s", "max_inflight=1", "com.openfaas.scale.zero=true", "com.openfaas.scale.zero-duration=1s"))
	if status := (*p.AwaitStatus(t, "heavy", "1 starting for").Annotations)["faas-slice/status"]; !timeSoFar.MatchString(status) {
		t.Errorf("its status is %q", status)
	}
	second := make(chan error)
	go func() {
		_, err := p.TryCall(t.Context(), "heavy?sleep=200ms")
		second <- err
	}()
	if reply := p.Call(t, "heavy?sleep=200ms"); reply.Uptime < 8*time.Second {
		t.Errorf("the call came %s after the start", reply.Uptime)
	}
	harness.Must(t, <-second)
	const ours = "function_name=heavy.openfaas-fn"
	p.AwaitSum(t, 1, "faas_slice_function_start_seconds", ours)
	harness.Must(t, harness.Contains(p.MetricsText(t), `faas_slice_function_start_seconds_bucket{function_name="heavy.openfaas-fn",le="5"} 0`))
	p.AwaitSum(t, 0, "faas_slice_function_restarts_total", ours)
}

// Folders takes the values of the two annotations. The model has a file "weights" that holds 42, and the cache is empty.
func Folders(t *testing.T, p *harness.Provider, model, cache string) {
	p.MustDeploy(t, p.Function("weighty", quarter, "-download", "faas-slice/model="+model, "faas-slice/cache="+cache))
	if got := get(t, p, "weighty/read?path=$FAAS_SLICE_MODEL_DIR/weights"); got != "42" {
		t.Errorf("its weights are %q", got)
	}
	if p.Image != "host" {
		harness.Must(t, harness.Contains(get(t, p, "weighty/write?path=$FAAS_SLICE_MODEL_DIR/weights"), "read-only file system"))
	}
	// The file holds the time of its download.
	const cached = "weighty/read?path=$FAAS_SLICE_CACHE_DIR/weights"
	first, downloaded := p.Call(t, "weighty").Began, get(t, p, cached)
	harness.Must(t, harness.Contains(downloaded, "UTC"))
	harness.Must(t, p.ScaleFunction(t.Context(), "weighty", "", 0))
	p.AwaitSum(t, 0, "faas_slice_gpu_replicas")
	if began, again := p.Call(t, "weighty").Began, get(t, p, cached); began.Equal(first) || again != downloaded {
		t.Errorf("the replica of %s downloaded at %s, and that of %s at %s", first, downloaded, began, again)
	}
}

// Registry needs a provider that cannot pull from it until login has been called.
func Registry(t *testing.T, p *harness.Provider, registry *harness.Registry, login func(*types.FunctionDeployment)) {
	d := p.Function("private")
	d.Image = registry.Push(t, fmt.Sprint("private", time.Now().Unix()), "1", "first")
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "private", "is failing: the registry refuses to give its image")
	login(&d)
	runs := func(version string) {
		t.Helper()
		harness.Eventually(t, func() error { return harness.Contains(get(t, p, "private/read?path=/version"), version) })
	}
	p.MustUpdate(t, d)
	runs("first")
	p.AwaitReady(t, "private", 1)

	name, _, _ := strings.Cut(strings.TrimPrefix(d.Image, registry.Address+"/"), ":")
	registry.Push(t, name, "1", fmt.Sprint("second ", time.Now()))
	func() {
		registry.Blobs.Lock()
		defer registry.Blobs.Unlock()
		p.MustUpdate(t, d)
		p.AwaitStatus(t, "private", "1 of them an older version", "its image is being pulled")
		if got := get(t, p, "private/read?path=/version"); got != "first" {
			t.Errorf("during the pull, a call gave %q", got)
		}
	}()
	runs("second")
	p.AwaitReady(t, "private", 1)

	// A version keeps to its code when the tag moves on.
	registry.Push(t, name, "1", "third")
	harness.Must(t, p.ScaleFunction(t.Context(), "private", "", 0))
	p.AwaitSum(t, 0, "faas_slice_replica_state", "function_name=private.openfaas-fn")
	harness.Must(t, harness.Contains(get(t, p, "private/read?path=/version"), "second"))
	if f := p.AwaitStatus(t, "private"); !slices.Equal(f.Secrets, d.Secrets) {
		t.Errorf("its secrets read back as %q", f.Secrets)
	}
}
