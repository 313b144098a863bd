package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/traffic/openai"
)

// openAIOptions are the flags of the OpenAI-compatible API at /v1.
type openAIOptions struct {
	limits openai.Limits
	// memory has the budget for bodies, which /v1 shares with the other routes.
	memory memoryOptions
}

func (o *openAIOptions) addFlags(flags *pflag.FlagSet) {
	flags.Int64Var(&o.limits.Body, "openai-max-body", o.limits.Body, "most bytes in the body of a call to /v1")
	o.memory.addFlags(flags)
}

// load validates the flags.
func (o *openAIOptions) load() error {
	if o.limits.Body <= 0 {
		return errors.New("--openai-max-body must be more than 0")
	}
	return o.memory.load(o.limits.Body)
}

func (o *openAIOptions) config(models openai.Models) openai.Config {
	return openai.Config{Models: models, Limits: o.limits, Bodies: o.memory.bodies}
}
