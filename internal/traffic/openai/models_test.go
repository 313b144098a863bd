package openai

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestModelsAreListedAndLookedUp(t *testing.T) {
	r := newRig(t)
	r.do("GET /v1/models", "").is(200, `{"data":[],"object":"list"}`)
	r.do(chat, forM).refuses(404, "deploy one with the annotation faas-slice/openai-model")

	r.deploy("qwen.team", "qwen2.5:7b", nil)
	r.deploy("llama", "meta-llama/Llama-3.1-8B", nil)
	r.deploy("plain", "", nil)
	const (
		llama = `{"id":"meta-llama/Llama-3.1-8B","object":"model","created":5,"owned_by":"llama.ns"}`
		qwen  = `{"id":"qwen2.5:7b","object":"model","created":4,"owned_by":"qwen.team"}`
		list  = `{"data":[` + llama + "," + qwen + `],"object":"list"}`
	)
	for path, want := range map[string]string{"": list, "/": list, "/meta-llama/Llama-3.1-8B": llama, "/meta-llama%2FLlama-3.1-8B": llama, "/qwen2.5:7b": qwen} {
		r.do("GET /v1/models"+path, "").is(200, want)
	}
	r.do("GET /v1/models/llama", "").refuses(404, `"llama"; use one of meta-llama/Llama-3.1-8B, qwen2.5:7b`)
	if got := r.do(chat, forM).refuses(404, `"m"; use one of meta-llama/Llama-3.1-8B, qwen2.5:7b`); got["code"] != "model_not_found" || got["param"] != "model" {
		t.Errorf("the error is %v", got)
	}
}

func TestUnknownModelsMessageIsBounded(t *testing.T) {
	r := newRig(t)
	for i := range 5000 {
		r.deploy(fmt.Sprint("f", i), fmt.Sprintf("model-%04d", i), nil)
	}
	refused := r.do(chat, `{"model": "`+strings.Repeat("x", 1000)+`"}`)
	if refused.refuses(404, "model-0081, or of the 4918 more"); len(refused.body) > 1500 {
		t.Errorf("it has %d bytes", len(refused.body))
	}
}

func TestOldestServedFunctionHoldsTheName(t *testing.T) {
	r := newRig(t, func(h *Handler) {
		h.Models.CheckNamespace = func(_ context.Context, name string) error {
			if name != "ns" {
				return errors.New("it is not served")
			}
			return nil
		}
	})
	heldBy := func(want string) {
		t.Helper()
		if name, _ := r.Models.owner(t.Context(), "m"); name.By.Name != want {
			t.Errorf("%q holds the name, and not %q", name.By.Name, want)
		}
	}
	r.deploy("a.foreign", "m", nil)
	r.do("GET /v1/models", "").is(200, `{"data":[],"object":"list"}`)
	for _, name := range []string{"ccc", "zz", "yy", "dddd"} {
		r.deploy(name, "m", nil)
	}
	heldBy("yy")
	admit := func(name string) error {
		f := &function.Function{Ref: function.ParseRef(name, "ns")}
		f.Deployment.Annotations = &map[string]string{function.KeyOpenAIModel: "free,m"}
		return r.Models.Admit(t.Context(), f)
	}
	if owner, other := admit("yy"), admit("zz"); owner != nil || !strings.Contains(fmt.Sprint(other), `faas-slice/openai-model: "m" is taken by the function yy.ns`) {
		t.Errorf("deploying the holder gives %v, and another %v", owner, other)
	}

	r.deploy("yy", "renamed", nil)
	heldBy("zz")
	r.Models.Table.Remove(function.Ref{Name: "zz", Namespace: "ns"})
	heldBy("ccc")
	r.deploy("ccc", "", nil)
	r.deploy("dddd", "", nil)
	heldBy("")
}
