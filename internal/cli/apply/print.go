package apply

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// Print prints a line for each function, that says what is to happen to it.
func (c *Changes) Print(w io.Writer) {
	for _, namespace := range c.newNamespaces {
		fmt.Fprintf(w, "namespace %s: create\n", namespace)
	}
	for _, f := range c.functions {
		fmt.Fprintln(w, plain.Text(c.name(f.ref)+": "+f.describe()))
	}
	for _, f := range c.leftover {
		what := "remove"
		if f.action == keep {
			what = "no longer in the stack; --prune removes it"
		}
		fmt.Fprintln(w, plain.Text(c.name(f.ref)+": "+what))
	}
}

func (f *change) describe() string {
	if f.action == create {
		return "create"
	}
	text := "unchanged"
	if f.action == update {
		var keys []string
		for _, d := range f.differences {
			keys = append(keys, d.String())
		}
		text = "update " + cmp.Or(strings.Join(keys, ", "), "with the same keys")
	}
	switch owner := StackOf(f.deployed.Deployment); {
	case f.action == keep || owner == f.stackName:
		return text
	case owner == "":
		return text + "; it joins this stack"
	default:
		return text + "; it leaves the stack " + owner
	}
}

// name leaves out the default namespace.
func (c *Changes) name(ref function.Ref) string {
	return strings.TrimSuffix(ref.String(), "."+c.fleet.DefaultNamespace)
}

// Summary counts the changes, for the last line of a command that has made them.
func (c *Changes) Summary() string {
	counts := map[action]int{}
	for _, f := range c.functions {
		counts[f.action]++
	}
	return fmt.Sprintf("%s at %s: %d created, %d updated, %d unchanged, %d removed", view.Count(len(c.functions), "function"),
		c.provider.URL, counts[create], counts[update], counts[keep]+counts[adopt], len(c.removed()))
}
