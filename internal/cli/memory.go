package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// memoryOptions are the flags that bound the memory which calls take.
type memoryOptions struct {
	// bodyMemory is set by --body-memory, and openAIBodyMemory by that flag's older name.
	bodyMemory, openAIBodyMemory int64
	// limit is 0 for that of the process's cgroup, and negative for none.
	limit int64
	// bodies is the budget that load has made.
	bodies *memory.Budget
}

func defaultMemoryOptions() memoryOptions {
	return memoryOptions{bodyMemory: memory.DefaultBodies, openAIBodyMemory: memory.DefaultBodies}
}

func (o *memoryOptions) addFlags(flags *pflag.FlagSet) {
	flags.Int64Var(&o.bodyMemory, "body-memory", o.bodyMemory, "most bytes that the bodies of all requests hold together")
	flags.Int64Var(&o.openAIBodyMemory, "openai-body-memory", o.openAIBodyMemory, "another name for --body-memory")
	flags.Int64Var(&o.limit, "memory-limit", 0,
		"bytes of memory that the provider stays within, by refusing calls; -1 for no limit (default: its cgroup's limit)")
}

// load validates the flags, makes the budget for bodies, and sets Go's soft memory limit. maxBody is --openai-max-body.
func (o *memoryOptions) load(maxBody int64) error {
	const leastLimit = 64 << 20
	bodyFlag, bodyMemory := "body-memory", o.bodyMemory
	if o.bodyMemory == memory.DefaultBodies && o.openAIBodyMemory != memory.DefaultBodies {
		bodyFlag, bodyMemory = "openai-body-memory", o.openAIBodyMemory
	}
	switch {
	case o.openAIBodyMemory != memory.DefaultBodies && o.openAIBodyMemory != bodyMemory:
		return errors.New("--openai-body-memory is another name for --body-memory; set only one of them")
	case bodyMemory/2 < maxBody:
		return fmt.Errorf("--%s must be at least twice --openai-max-body, which is %d; raise it", bodyFlag, maxBody)
	case o.limit < -1 || o.limit > 0 && o.limit < leastLimit:
		return fmt.Errorf("--memory-limit is in bytes, and must be at least %d; or write -1 for no limit", leastLimit)
	}
	o.bodies = memory.NewBodyBudget(bodyMemory, bodyFlag, o.newGuard())
	return nil
}

// newGuard returns nil if the process has no memory limit.
func (o *memoryOptions) newGuard() *memory.Guard {
	cgroup := memory.FindCgroup(os.DirFS("/"))
	limit := o.limit
	if limit == 0 {
		limit = cgroup.Limit
	}
	if limit <= 0 {
		return nil
	}
	return memory.NewGuard(limit, cgroup.SocketBytes)
}
