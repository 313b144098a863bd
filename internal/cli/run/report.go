package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// describe prints what the provider has filled in: the weights, the program or the image, and the memory.
func (r *deployer) describe(stored types.FunctionDeployment) {
	defaults := cmp.Or(function.DefaultsOf(stored.Annotations), &function.Defaults{})
	line := func(label, text string) { fmt.Fprintf(r.out, "%-8s %s\n", label+":", plain.Text(text)) }
	if m := defaults.Weights; m != nil {
		line("model", m.Name()+", "+inBytes(slice.Bytes(m.Size())))
	} else {
		line("model", r.Model.Path)
	}
	if stored.Image == function.HostImage {
		line("engine", r.Engine.Name+", as the program "+r.Engine.Program)
	} else {
		line("engine", r.Engine.Name+", from the image "+stored.Image)
	}
	ask, _ := slice.Parse(*stored.Annotations) // The provider has accepted them. Ask is nil for the CPU.
	switch {
	case defaults.Memory != nil && ask == nil:
		m := defaults.Memory
		line("memory", fmt.Sprintf("%s of weights + %s of KV cache for %d tokens + %s of working memory = %s of the host's",
			inBytes(m.Weights), inBytes(m.Cache), m.ContextLength, inBytes(m.Compute), inBytes(m.Weights+m.Cache+m.Compute)))
	case defaults.Memory != nil:
		line("memory", defaults.Memory.String())
	}
	for _, note := range defaults.Notes {
		line("note", note)
	}
}

func inBytes(size slice.Bytes) string { return humanize.IBytes(uint64(size)) }

// printCall prints the base URL, and a call that suits what the model does.
func printCall(ctx context.Context, out io.Writer, provider *remote.Client, stored types.FunctionDeployment) error {
	var name string
	if names := function.ModelNamesOf(function.Ref{}, stored.Annotations, time.Time{}); len(names) > 0 {
		name = names[0].Model
	}
	quoted, _ := json.Marshal(name) // Any text can be encoded.
	var task weights.Task
	if defaults := function.DefaultsOf(stored.Annotations); defaults != nil && defaults.Memory != nil {
		task = defaults.Memory.Task
	}
	path, rest := "/chat/completions", `"messages": [{"role": "user", "content": "What is the capital of France?"}], "max_tokens": 200`
	switch task {
	case weights.Embed:
		path, rest = "/embeddings", `"input": "Paris is the capital of France."`
	case weights.Rerank:
		path, rest = "/rerank", `"query": "What is the capital of France?", "documents": ["Paris is.", "Cats purr."]`
	}

	base := provider.URL + "/v1"
	var text strings.Builder
	fmt.Fprintf(&text, "\nbase URL: %s\nmodel:    %s\n", base, name)
	headers := `-H 'Content-Type: application/json'`
	if provider.TLS != nil && provider.TLS.InsecureSkipVerify {
		headers = "--insecure " + headers
	}
	if needsKey(ctx, provider.HTTPClient(), base) {
		text.WriteString("key:      the provider asks for one; put it in OPENAI_API_KEY (\"faas-slice key create NAME\" makes one)\n")
		headers += ` -H "Authorization: Bearer $OPENAI_API_KEY"`
	}
	fmt.Fprintf(&text, "\ncurl %s %s \\\n  -d '{\"model\": %s, %s}'\n", shellquote.Join(base+path), headers, quoted, rest)
	_, err := io.WriteString(out, text.String())
	return err
}

// needsKey tells whether /v1 refuses a caller that has no key.
func needsKey(ctx context.Context, client *http.Client, base string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/models", nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false // The call is still worth printing.
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusUnauthorized
}
