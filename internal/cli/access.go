package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/traffic/access"
)

// accessOptions are the flags that say who may call.
type accessOptions struct {
	keyFile string
	// gate is complete after load. The back end keeps its Keys up to date.
	gate *access.Gate
}

func defaultAccessOptions() accessOptions {
	return accessOptions{gate: &access.Gate{Keys: &access.Keyring{}}}
}

func (o *accessOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.keyFile, "openai-key-file", "", "file that holds one more API key, which has no limits")
	flags.BoolVar(&o.gate.RequireKey, "require-key", false,
		"ask every call for an API key (default: only /v1 asks, once a key has been made)")
}

// load reads the files that the flags name.
func (o *accessOptions) load() (err error) {
	if o.keyFile == "" {
		return nil
	}
	o.gate.FileKey, err = access.ReadFileKey(o.keyFile)
	if err != nil {
		return fmt.Errorf("--openai-key-file: %w", err)
	}
	return nil
}
