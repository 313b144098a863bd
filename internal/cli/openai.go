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
	// key is the API key that load has read from keyFile.
	key openai.Key
}

func (o *openAIOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.keyFile, "openai-key-file", "", "file that holds the API key of /v1 (default: /v1 asks for none)")
	flags.Int64Var(&o.limits.Body, "openai-max-body", o.limits.Body, "most bytes in the body of a call to /v1")
	flags.Int64Var(&o.limits.Memory, "openai-body-memory", o.limits.Memory,
		"most bytes that the bodies of all calls to /v1 hold together")
}

// load validates the flags, and reads the API key if a key file is named.
func (o *openAIOptions) load() (err error) {
	switch {
	case o.limits.Body <= 0:
		return errors.New("--openai-max-body must be more than 0")
	case o.limits.Memory/2 < o.limits.Body:
		return fmt.Errorf("--openai-body-memory must be at least twice --openai-max-body, which is %d; raise it",
			o.limits.Body)
	case o.keyFile == "":
		return nil
	}
	o.key, err = openai.ReadKey(o.keyFile)
	if err != nil {
		return fmt.Errorf("--openai-key-file: %w", err)
	}
	return nil
}

func (o *openAIOptions) config(models openai.Models) openai.Config {
	return openai.Config{Models: models, Key: o.key, Limits: o.limits}
}
