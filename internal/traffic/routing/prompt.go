package routing

import (
	"context"

	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

type promptKey struct{}

// WithPrompt returns a context for a call that has this prompt. A lease that is taken with the context favours the
// replicas that have likely cached the prompt's start.
func WithPrompt(ctx context.Context, prompt prefix.Prompt) context.Context {
	return context.WithValue(ctx, promptKey{}, prompt)
}

func promptOf(ctx context.Context) prefix.Prompt {
	prompt, _ := ctx.Value(promptKey{}).(prefix.Prompt)
	return prompt
}
