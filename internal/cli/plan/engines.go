package plan

import (
	"fmt"
	"io"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Defaulter fills in a deployment's engine and weights, as the target's provider would.
type Defaulter func(types.FunctionDeployment) (types.FunctionDeployment, error)

func (p *planner) withDefaults(d types.FunctionDeployment) (types.FunctionDeployment, error) {
	if p.Default == nil || !function.TakesDefaults(d) {
		return d, nil
	}
	return p.Default(d)
}

// writeMemorySums prints how the memory of each function with an engine adds up.
func (r Report) writeMemorySums(w io.Writer) {
	written := false
	for _, f := range r.Functions {
		if f.Memory != nil {
			fmt.Fprintf(w, "%s needs %s\n", r.name(f), f.Memory)
			written = true
		}
	}
	if written {
		fmt.Fprintln(w)
	}
}
