package function_test

import (
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestSlotsAreReadFromAServersFlags(t *testing.T) {
	const llama = "ghcr.io/ggml-org/llama.cpp:server-cuda"
	exactly := func(count int) engine.Slots { return engine.Slots{Most: count, Exact: true} }
	for _, c := range []struct {
		image, process, command, args, env string
		want                               engine.Slots
	}{
		{command: "llama-server", args: "-m a.gguf", want: exactly(4)},
		{command: "/app/llama-server -m a.gguf -np 2", args: "--parallel=8", want: exactly(8)},
		{command: "llama-server -m a.gguf -np -1", want: exactly(4)},
		{process: "llama-server -m a.gguf -np $(N)", env: "N=6", want: exactly(6)},
		{image: llama, args: "-hf org/repo", env: "LLAMA_ARG_N_PARALLEL=16", want: exactly(16)},
		{command: "vllm serve a --max_num_seqs 32 -dp 2", want: engine.Slots{Most: 64}},
		{command: "python3 -m sglang.launch_server --max-running-requests 48", want: engine.Slots{Most: 48}},
		{command: "sglang serve --max-running-requests 48 --dp-size 2 --enable-dp-attention", want: engine.Slots{Most: 48}},
		// In all of these, the server may have more slots than a guess would give it.
		{command: "llama-server --models-dir /models"},
		{command: "llama-server -m a.gguf -np $(FROM_A_SECRET)"},
		{command: "sh -c 'llama-server -m a.gguf -np 8'"},
		{image: llama, command: "/start.sh", args: "-m a.gguf"},
		{command: "vllm serve a"},
		{command: "my-tool --parallel 2 --model a"},
		// The user's own limit wins, and so does none.
		{command: "llama-server -m a.gguf", env: "max_inflight=9"},
		{command: "llama-server -m a.gguf", env: "max_inflight=0"},
	} {
		d := types.FunctionDeployment{Service: "f", Image: "f", EnvProcess: c.process, EnvVars: map[string]string{}}
		if c.image != "" {
			d.Image = c.image
		}
		d.Annotations = &map[string]string{function.KeyCommand: c.command, function.KeyArgs: c.args, function.KeyOpenAIModel: "m"}
		name, value, hasEnv := strings.Cut(c.env, "=")
		if hasEnv {
			d.EnvVars[name] = value
		}
		f, err := function.Parse(d, function.DefaultLimits())
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if f.Slots != c.want || f.ServesModel == (name == "max_inflight") {
			t.Errorf("%+v has the slots %+v, and ServesModel is %t", c, f.Slots, f.ServesModel)
		}
	}
}
