package defaulting_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const config = `{"architectures": ["LlamaForCausalLM"], "model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192,
	"num_hidden_layers": 16, "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 32000,
	"max_position_embeddings": 131072, "torch_dtype": "bfloat16"}`

func header(size slice.Bytes) []byte {
	text := fmt.Sprintf(`{"model.layers.0.mlp.up_proj.weight":{"dtype":"BF16","shape":[%d,2],"data_offsets":[0,%d]}}`, size/4, size)
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderOf writes a model of that size as a sparse file, and returns the setting that names it.
func folderOf(t *testing.T, size slice.Bytes) string {
	dir := t.TempDir()
	weights := filepath.Join(dir, "model.safetensors")
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
	must(t, os.WriteFile(weights, header(size), 0o600))
	must(t, os.Truncate(weights, int64(len(header(size)))+int64(size)))
	return "faas-slice/model=file://" + dir
}

func repository(fill byte) fakehub.Files {
	return fakehub.Files{
		"config.json":       fakehub.Text(config),
		"model.safetensors": fakehub.Bytes(append(header(1024), slices.Repeat([]byte{fill}, 1024)...)),
	}
}

func cards(node string, count int, memory slice.Bytes) (gpus []model.GPU) {
	for i := range count {
		gpus = append(gpus, model.GPU{
			UUID: fmt.Sprint(node, i), Node: node, Model: "card " + memory.String(), Memory: memory, TotalMemory: memory,
		})
	}
	return gpus
}

func machine(gpus ...model.GPU) defaulting.Defaulter {
	limits := function.DefaultLimits()
	limits.OneMachine = true
	return defaulting.Defaulter{
		Limits: limits, GPUs: gpus,
		FindModel: func(folder *function.Folder) (string, error) { return folder.Path, nil },
		Secret: func(_ context.Context, ref function.SecretRef) (string, error) {
			return "value-of-" + ref.Name + "\n", nil
		},
	}
}

func deployment(settings ...string) types.FunctionDeployment {
	labels, annotations := map[string]string{}, map[string]string{}
	d := types.FunctionDeployment{Service: "chat", Namespace: "fn", Labels: &labels, Annotations: &annotations, EnvVars: map[string]string{}}
	for _, setting := range settings {
		switch key, value, _ := strings.Cut(setting, "="); {
		case key == "image":
			d.Image = value
		case key == "fprocess":
			d.EnvProcess = value
		case key == "secret":
			d.Secrets = append(d.Secrets, value)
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

func deploy(t *testing.T, d defaulting.Defaulter, written types.FunctionDeployment) *function.Function {
	t.Helper()
	filled, err := d.Default(t.Context(), written)
	must(t, err)
	f, err := function.Parse(filled, d.Limits)
	must(t, err)
	return f
}

func commandLine(f *function.Function) string {
	return strings.Join(slices.Concat(f.Server.Command, f.Server.Args), " ")
}

const vllm = "faas-slice/engine=vllm"

func TestTwoKeysMakeAFunctionThatGivesWay(t *testing.T) {
	// faas-cli sends its default tag where a stack has no image.
	f := deploy(t, machine(cards("n", 1, 16*slice.GiB)...), deployment(vllm, folderOf(t, 2*slice.GiB), "image=:latest"))
	if need := f.Defaults.Memory; f.Slice.Memory != need.Total() || need.Weights < 2*slice.GiB || f.Slice.Limit != slice.Whole {
		t.Errorf("its slice is %s, and it needs %s", f.Slice, need)
	}
	if !strings.Contains(f.Image(), "vllm-openai:") || f.Server.Port != 8000 || f.OpenAIModel != "chat" || f.Ready.Path != "/health" ||
		!f.GivesWay() || f.Slice.ParkPath == "" || !f.Paths.Passive.Match("/metrics") {
		t.Errorf("it is %+v", f)
	}
	for target, hidden := range map[string]bool{
		"/v1/chat/completions": false, "/v1/models?x=1": false, "/collective_rpc": true, "/sleep": true, "/": true,
		"/v1/chat/../../collective_rpc": true, "/v1/chat/%2e%2e/%2e%2e/collective_rpc": true, "//collective_rpc": true,
		"/v1/load_lora_adapter": true, "/health/../reset_prefix_cache": true,
	} {
		if by := function.HiddenBy(f.Paths.Hidden, target); (by != "") != hidden {
			t.Errorf("%s is hidden by %q", target, by)
		}
	}
}

func TestOwnKeysWin(t *testing.T) {
	d, weights := machine(cards("n", 1, 16*slice.GiB)...), folderOf(t, slice.GiB)
	for _, c := range []struct {
		settings []string
		holds    func(*function.Function) bool
	}{
		{[]string{"image=mine:1"}, func(f *function.Function) bool { return f.Image() == "mine:1" }},
		{[]string{"faas-slice/port=9000"}, func(f *function.Function) bool { return strings.Contains(commandLine(f), "--port 9000") }},
		{[]string{"kubeshare/gpu_mem=1Gi"}, func(f *function.Function) bool {
			return f.Slice.Memory == slice.GiB && strings.Contains(fmt.Sprint(f.Notes), "estimated to need")
		}},
		{[]string{"kubeshare/gpu_request=0.5"}, func(f *function.Function) bool {
			return f.Slice.Request == slice.Whole/2 && f.Slice.Memory == f.Defaults.Memory.Total()
		}},
		{[]string{"faas-slice/gpu-count=1"}, func(f *function.Function) bool { return f.Slice.Request == slice.Whole && f.Slice.Memory == 0 }},
		{[]string{"faas-slice/gpu-count=0"}, func(f *function.Function) bool { return f.Slice == nil && f.Scaling.Zero && f.Scaling.Max == 1 }},
		{[]string{"com.openfaas.scale.zero=false"}, func(f *function.Function) bool {
			return !f.GivesWay() && f.Deployment.EnvVars["VLLM_SERVER_DEV_MODE"] == ""
		}},
		{[]string{"com.openfaas.scale.min=0"}, func(f *function.Function) bool { return f.Scaling.Zero && f.Slice.ParkAfter == 0 }},
		{[]string{"faas-slice/openai-model=org/big"}, func(f *function.Function) bool {
			return f.OpenAIModel == "org/big" && strings.Contains(commandLine(f), "--served-model-name org/big")
		}},
		{[]string{"faas-slice/openai-model=a, b"}, func(f *function.Function) bool {
			return len(f.ModelNames()) == 2 && strings.Contains(commandLine(f), "--served-model-name a b --")
		}},
		{[]string{"faas-slice/openai-model=a,b", "faas-slice/args=--enable-lora --lora-modules b=/b"}, func(f *function.Function) bool {
			return len(f.ModelNames()) == 2 && strings.Contains(commandLine(f), "--served-model-name a --")
		}},
		{[]string{"faas-slice/openai-aliases=gpt-4o"}, func(f *function.Function) bool {
			return f.ModelNames()[1].Served() == f.Name && strings.Contains(commandLine(f), "--served-model-name "+f.Name+" --")
		}},
		{[]string{"faas-slice/context-length=1000"}, func(f *function.Function) bool {
			return strings.Contains(commandLine(f), "--max-model-len 1000 ")
		}},
		{[]string{"faas-slice/args=--max-model-len 2000"}, func(f *function.Function) bool {
			line := commandLine(f)
			return f.Defaults.Memory.ContextLength == 2000 && strings.Count(line, "--max-model-len") == 1 && strings.HasPrefix(line, "vllm serve $(")
		}},
		{[]string{"faas-slice/command=/opt/vllm serve"}, func(f *function.Function) bool {
			return strings.HasPrefix(commandLine(f), "/opt/vllm serve $(FAAS_SLICE_MODEL_DIR) --")
		}},
		// These are exactly its words, so its server has no sleep mode to be parked by.
		{[]string{"faas-slice/command=mine", "faas-slice/args=a b"}, func(f *function.Function) bool {
			return commandLine(f) == "mine a b" && f.Slice.ParkPath == "" && f.Scaling.Zero
		}},
		{[]string{"faas-slice/command=vllm", "faas-slice/args=serve --enable-sleep-mode"}, func(f *function.Function) bool {
			return f.Slice.ParkPath != "" && function.HiddenBy(f.Paths.Hidden, "/collective_rpc") != ""
		}},
		{[]string{"image=watchdog:1", "fprocess=vllm serve"}, func(f *function.Function) bool {
			return commandLine(f) == "" && f.Slice.ParkPath == "" && f.Scaling.Zero
		}},
		// A stack's ${EXTRA_ARGS} may be empty.
		{[]string{"faas-slice/args="}, func(f *function.Function) bool { return strings.HasPrefix(commandLine(f), "vllm serve $(") }},
		{[]string{"ready_path=/mine"}, func(f *function.Function) bool { return f.Ready.Path == "/mine" }},
		{[]string{"faas-slice/allowed-paths="}, func(f *function.Function) bool { return function.HiddenBy(f.Paths.Hidden, "/any") == "" }},
	} {
		written := deployment(append(c.settings, vllm, weights)...)
		f := deploy(t, d, written)
		if !c.holds(f) {
			t.Errorf("with %v it is %+v, %v", c.settings, f.Deployment.Image, *f.Deployment.Annotations)
		}
		if back := function.AsWritten(f.Deployment); !reflect.DeepEqual(back, written) {
			t.Errorf("with %v it reads back as %+v, %v, %v", c.settings, back, *back.Labels, *back.Annotations)
		}
	}
}

func TestProgramOnPathComesBeforeTheImage(t *testing.T) {
	d := machine()
	d.NoGPUs, d.CanRun = errors.New("no driver"), func(program string) bool { return program == "vllm" }
	weights := folderOf(t, slice.MiB)
	f := deploy(t, d, deployment(vllm, weights))
	if !f.OnHost() || f.Slice != nil || !strings.Contains(fmt.Sprint(f.Notes), "runs on the CPU") || !strings.Contains(commandLine(f), "127.0.0.1") {
		t.Errorf("it runs %s in %s on %v, with the notes %q", commandLine(f), f.Image(), f.Slice, f.Notes)
	}
	if f := deploy(t, d, deployment("faas-slice/engine=sglang", weights)); f.OnHost() {
		t.Error("a program that is not on PATH runs on the host")
	}
	if f := deploy(t, d, deployment(vllm, weights, "kubeshare/gpu_mem=2Gi")); f.Slice == nil {
		t.Error("a function that asks for a GPU was moved to the CPU")
	}
}

func TestModelOnTheCPUIsHeldAgainstTheMachinesMemory(t *testing.T) {
	d := machine()
	d.NoGPUs, d.HostMemory = errors.New("no driver"), 4*slice.GiB
	_, err := d.Default(t.Context(), deployment(vllm, folderOf(t, slice.MiB), "faas-slice/context-length=131072"))
	if err == nil || !strings.Contains(err.Error(), "this machine has 4.0 GiB") {
		t.Errorf("with a long context: %v", err)
	}
	f := deploy(t, d, deployment(vllm, folderOf(t, 8*slice.GiB)))
	if !strings.Contains(fmt.Sprint(f.Notes), "very slow") || f.Deployment.EnvVars["VLLM_CPU_KVCACHE_SPACE"] != "2" {
		t.Errorf("with large weights it has the notes %q, %v and %s", f.Notes, f.Deployment.EnvVars, f.Defaults.Memory)
	}
}

func TestModelLargerThanACardTakesTheFewestThatHoldIt(t *testing.T) {
	d := machine(cards("n", 8, 16*slice.GiB)...)
	// Its 32 heads cannot be split in three.
	for size, want := range map[slice.Bytes]int{8 * slice.GiB: 1, 20 * slice.GiB: 2, 32 * slice.GiB: 4} {
		f := deploy(t, d, deployment(vllm, folderOf(t, size)))
		isSplit := strings.Contains(commandLine(f), fmt.Sprint("--tensor-parallel-size ", want))
		if f.Slice.GPUs() != want || isSplit != (want > 1) {
			t.Errorf("%s get %s: %s", size, f.Slice, commandLine(f))
		}
	}
}

func TestWholeGPUsThatAreTooSmallAreRuledOut(t *testing.T) {
	d := machine(slices.Concat(cards("small", 2, 16*slice.GiB), cards("large", 2, 80*slice.GiB))...)
	f := deploy(t, d, deployment(vllm, folderOf(t, 100*slice.GiB)))
	if f.Slice.GPUs() != 2 || f.Slice.Memory < f.Defaults.Memory.Total() {
		t.Errorf("it gets %s with %s, and needs %s", f.Slice, f.Slice.Memory, f.Defaults.Memory)
	}
	// A fixed fraction of a larger card would be more than that cap, and the replica would be restarted for ever.
	for name, want := range map[string]string{"vllm": "--gpu-memory-utilization $(FAAS_SLICE_GPU_MEM_FRACTION)", "sglang": "--max-total-tokens"} {
		line := commandLine(deploy(t, d, deployment("faas-slice/engine="+name, folderOf(t, 100*slice.GiB))))
		if !strings.Contains(line, want) || !strings.Contains(line, "--tensor-parallel-size 2") {
			t.Errorf("it runs %s", line)
		}
	}
}

func TestRevisionIsPinnedUntilTheNextDeploy(t *testing.T) {
	hub, d := fakehub.Start(t), machine(cards("n", 1, 16*slice.GiB)...)
	first := hub.Add("acme/chat", repository(1))
	f := deploy(t, d, deployment(vllm, "faas-slice/model=hf://acme/chat", "HF_ENDPOINT="+hub.URL))
	if again := deploy(t, d, f.Deployment); again.Revision(1, nil) != f.Revision(1, nil) {
		t.Error("the same weights give another revision")
	}
	second := hub.Add("acme/chat", repository(2))

	resized, err := function.Edit(func(f *function.Function) (types.FunctionDeployment, error) {
		return f.Resized(slice.Size{Compute: slice.Whole / 2, Memory: 8 * slice.GiB}), nil
	}).Apply(f, d.Limits)
	must(t, err)
	if resized.Server.Weights.Commit != first {
		t.Errorf("after a resize it has the commit %s", resized.Server.Weights.Commit)
	}
	// A client may read a function and deploy what it has read.
	shown := function.Describe(f.Deployment, time.Now(), function.Status{}, 0)
	next := deploy(t, d, types.FunctionDeployment{
		Service: shown.Name, Namespace: shown.Namespace, Image: shown.Image, EnvVars: shown.EnvVars, Labels: shown.Labels, Annotations: shown.Annotations,
	})
	if next.Server.Weights.Commit != second || next.Revision(1, nil) == f.Revision(1, nil) || next.CodeHash(0, nil) == f.CodeHash(0, nil) {
		t.Errorf("the next deploy has the commit %s, and the revision %s", next.Server.Weights.Commit, next.Revision(1, nil))
	}
	if !reflect.DeepEqual(next.Defaults.Annotations, f.Defaults.Annotations) {
		t.Errorf("its defaults went from %v to %v", f.Defaults.Annotations, next.Defaults.Annotations)
	}

	(*f.Deployment.Annotations)[function.KeyModel] = "hf://acme/other"
	if _, err := function.Parse(f.Deployment, d.Limits); !errors.Is(err, function.ErrNeedsDefaults) {
		t.Errorf("with another model and the old defaults: %v", err)
	}
}

// A function that needs no estimate still takes its context and its task from the headers.
func TestHeadersThatCannotBeFetchedFailTheDeploy(t *testing.T) {
	hub, d := fakehub.Start(t), machine(cards("n", 1, 16*slice.GiB)...)
	hub.Add("acme/chat", repository(1))
	hub.SetFaults(fakehub.Faults{CutAfter: 10})
	for _, size := range []string{"faas-slice/gpu-count=0", "faas-slice/gpu-count=1", "kubeshare/gpu_mem=4Gi", "kubeshare/gpu_request=1"} {
		_, err := d.Default(t.Context(), deployment(vllm, "faas-slice/model=hf://acme/chat", "HF_ENDPOINT="+hub.URL, size))
		if refusal.Status(err) != http.StatusBadGateway {
			t.Errorf("with %s: %v", size, err)
		}
	}
}

func TestKeysThatDefaultsFollowFromMakeThemStale(t *testing.T) {
	d, weights := machine(cards("n", 1, 16*slice.GiB)...), folderOf(t, slice.MiB)
	for setting, isStale := range map[string]bool{
		"ready_path=/mine": true, "com.openfaas.scale.min=0": true, "com.openfaas.scale.zero=false": true,
		"com.openfaas.scale.min=2": false, "OTHER=1": false,
	} {
		edited, edit := deploy(t, d, deployment(vllm, weights)).Deployment, deployment(setting)
		maps.Copy(*edited.Labels, *edit.Labels)
		maps.Copy(edited.EnvVars, edit.EnvVars)
		if _, err := function.Parse(edited, d.Limits); errors.Is(err, function.ErrNeedsDefaults) != isStale {
			t.Errorf("with %s: %v", setting, err)
		}
	}
}

func TestTokenComesFromTheFunctionsSecrets(t *testing.T) {
	hub, d := fakehub.Start(t), machine()
	hub.Add("acme/gated", repository(1))
	hub.Gate("acme/gated", "value-of-hf-token", "value-of-mine")
	settings := []string{"image=mine:1", "faas-slice/model=hf://acme/gated", "HF_ENDPOINT=" + hub.URL}
	if _, err := d.Default(t.Context(), deployment(append(settings, "secret=other")...)); err == nil || !strings.Contains(err.Error(), "hf-token") {
		t.Errorf("with no token: %v", err)
	}
	for _, more := range [][]string{{"secret=hf-token"}, {"secret=mine", "faas-slice/secret-env=HF_TOKEN=mine"}} {
		if f := deploy(t, d, deployment(slices.Concat(settings, more)...)); strings.Contains(fmt.Sprint(*f.Deployment.Annotations), "value-of") {
			t.Errorf("the token is in %v", *f.Deployment.Annotations)
		}
	}
}

func TestRefusalsNameTheCure(t *testing.T) {
	d, small := machine(cards("n", 2, 16*slice.GiB)...), folderOf(t, slice.MiB)
	for want, settings := range map[string][]string{
		"write one of llama.cpp, vllm, sglang": {"faas-slice/engine=ollama", small},
		"write it like hf://ORG/REPO":          {vllm},
		"not a repository's name":              {vllm, "faas-slice/model=hf://qwen"},
		"has a user name or a password":        {vllm, "faas-slice/model=http://me:secret@127.0.0.1:1/m.gguf"},
		"the closest is faas-slice/context":    {vllm, small, "faas-slice/context-len=1"},
		"or write it as faas-slice/command":    {vllm, small, "fprocess=/opt/misspelt/vllm serve"},
		"write that under environment":         {vllm, "faas-slice/model=hf://a/b", "HF_ENDPOINT=http://127.0.0.1:1", "faas-slice/secret-env=HF_ENDPOINT=mirror"},
		"is not a count":                       {vllm, small, "faas-slice/context-length=long"},
		"serve them with the engine vllm":      {"faas-slice/engine=llama.cpp", small},
		"or set kubeshare/gpu_mem":             {vllm, "faas-slice/model=pvc://models/chat"},
		"end the path with the GGUF file":      {"faas-slice/engine=llama.cpp", "faas-slice/model=pvc://models/chat"},
		"on each of 2 GPUs, which is more":     {vllm, folderOf(t, 40*slice.GiB)},
		"more than the GPUs here can give it":  {vllm, folderOf(t, 20*slice.GiB), "kubeshare/gpu_request=0.5"},
		"smaller or more quantised":            {vllm, folderOf(t, 20*slice.GiB), "faas-slice/gpu-count=1"},
	} {
		_, err := d.Default(t.Context(), deployment(settings...))
		if refusal.Status(err) != http.StatusBadRequest || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "me:secret") {
			t.Errorf("%v: want %q, got %v", settings, want, err)
		}
	}
}

func TestGGUFOnAClaimIsMountedWithItsFolder(t *testing.T) {
	f := deploy(t, defaulting.Defaulter{Limits: function.DefaultLimits()},
		deployment("faas-slice/engine=llama.cpp", "faas-slice/model=pvc://models/a/b$(c).gguf", "kubeshare/gpu_mem=4Gi"))
	args := function.Expand(f.Server.Args, map[string]string{"FAAS_SLICE_MODEL_DIR": "/m", "c": "expanded"})
	if f.Server.Model.Path != "a" || !slices.Contains(args, "/m/b$(c).gguf") {
		t.Errorf("it mounts %+v, and is given %q", f.Server.Model, args)
	}
}
