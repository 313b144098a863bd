package cli

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
)

// accessOptions are the flags that say who may call, and where calls are logged.
type accessOptions struct {
	keyFile, logFile string
	// control is complete after load. The back end keeps its Keys up to date.
	control *access.Control
}

func defaultAccessOptions() accessOptions {
	return accessOptions{control: access.NewControl()}
}

func (o *accessOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.keyFile, "openai-key-file", "", "file that holds one more API key, which has no limits")
	flags.BoolVar(&o.control.RequireKey, "require-key", false,
		"ask every call for an API key (default: only /v1 asks, once a key has been made)")
	flags.StringVar(&o.logFile, "access-log", "", "file to which a line of JSON is added for each call, or - for standard output")
}

// load opens the files that the flags name.
func (o *accessOptions) load() (err error) {
	if o.keyFile != "" {
		o.control.FileKey, err = access.ReadFileKey(o.keyFile)
		if err != nil {
			return fmt.Errorf("--openai-key-file: %w", err)
		}
	}
	return o.openLog()
}

func (o *accessOptions) openLog() error {
	switch o.logFile {
	case "":
		return nil
	case "-":
		o.control.Log = access.NewLog(os.Stdout)
	default:
		file, err := logqueue.OpenFile(o.logFile)
		if err != nil {
			return fmt.Errorf("--access-log: %w; name a file in a folder that exists and can be written to", err)
		}
		o.control.Log = access.NewLog(file)
	}
	queuedAccessLog.Store(o.control.Log.Queue)
	return nil
}
