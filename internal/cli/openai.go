package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/traffic/openai"
)

// openAIOptions are the flags of the OpenAI-compatible API at /v1.
type openAIOptions struct {
	keyFile string
	limits  openai.Limits
	// memory has the budget for bodies, which /v1 shares with the other routes.
	memory memoryOptions
	// key is the API key that load has read from keyFile.
	key openai.Key
}

func (o *openAIOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.keyFile, "openai-key-file", "", "file that holds the API key of /v1 (default: /v1 asks for none)")
	flags.Int64Var(&o.limits.Body, "openai-max-body", o.limits.Body, "most bytes in the body of a call to /v1")
	o.memory.addFlags(flags)
}

// load validates the flags, and reads the API key if a key file is named.
func (o *openAIOptions) load() (err error) {
	if o.limits.Body <= 0 {
		return errors.New("--openai-max-body must be more than 0")
	}
	if err := o.memory.load(o.limits.Body); err != nil || o.keyFile == "" {
		return err
	}
	o.key, err = openai.ReadKey(o.keyFile)
	if err != nil {
		return fmt.Errorf("--openai-key-file: %w", err)
	}
	return nil
}

func (o *openAIOptions) config(models openai.Models) openai.Config {
	return openai.Config{Models: models, Key: o.key, Limits: o.limits, Bodies: o.memory.bodies}
}
