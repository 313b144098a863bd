package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/cli/apply"
	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/upgrade"
)

// readStack reads the files of "faas-slice local -f" for one generation, before that starts anything. An error thus ends
// the first start, and fails an upgrade, which the running provider outlives. It returns nil if there is nothing to apply.
func (o *localOptions) readStack(g *upgrade.Generation, log *slog.Logger) (*apply.Stack, error) {
	switch {
	case len(o.stack.files) == 0 && (o.stack.Prune || o.stack.name != ""):
		return nil, errors.New("--prune and --stack need a stack; add -f stack.yml")
	case len(o.stack.files) == 0:
		return nil, nil
	case g.Predecessor != nil && slices.ContainsFunc(o.stack.files, apply.IsStream):
		log.Warn("the stack is not applied again, as standard input or a pipe can be read only once")
		return nil, nil
	}
	stack, err := o.stack.read(os.Stdin, logLines(log.Warn))
	if err != nil {
		return nil, err
	}
	limits := o.functions
	limits.OneMachine = true
	return stack, stack.Check(limits)
}

// applyStack applies a stack in the background until the context ends. The channel receives an error that is to end the
// provider, which only the first generation has: a later one logs its error, and goes on serving.
func (o *localOptions) applyStack(
	ctx context.Context, g *upgrade.Generation, r *runningLocal, stack *apply.Stack, log *slog.Logger,
) <-chan error {
	if stack == nil {
		return nil
	}
	failed := make(chan error, 1)
	go func() {
		provider, err := remote.ConnectOwn(r.ports.OwnAddress(), r.state.Path)
		if err == nil {
			err = o.stack.applyTo(ctx, provider, stack, logLines(log.Info), logLines(log.Warn))
		}
		switch {
		case ctx.Err() != nil:
		case err == nil:
			log.Info("applied", "files", strings.Join(o.stack.files, ","))
		case g.Predecessor == nil:
			failed <- err
		default:
			log.Error("applying the stack failed, and the provider goes on", "error", err)
		}
	}()
	return failed
}

// logLines is a writer that logs each line. Each write must have whole lines.
type logLines func(message string, args ...any)

func (log logLines) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		log(strings.TrimSuffix(line, "\n"))
	}
	return len(text), nil
}
