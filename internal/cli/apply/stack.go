// Package apply makes a provider match a stack, through its API. It works in four steps: Read reads the files,
// Prepare compares them with what is deployed and checks every change, Write makes the changes, and Wait waits for them.
// Nothing is changed until all is known to be valid. The commands apply, local -f and run use it.
package apply

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Stack is the functions that a provider should have.
type Stack struct {
	Warnings []stackfile.Problem
	Gateways []stackfile.Gateway

	functions []wanted
	// names has the stack's name in function.KeyStack: one for each file, unless the user has chosen one for all.
	names []string
}

// wanted is one function of a stack.
type wanted struct {
	stackfile.Source
	deployment types.FunctionDeployment
	// stackName is empty for a function that comes from a stream with no name.
	stackName string
}

// Of returns a stack of one function, which has no name and so owns nothing.
func Of(d types.FunctionDeployment) *Stack {
	return &Stack{functions: []wanted{{Source: stackfile.Source{Function: d.Service}, deployment: d}}}
}

// Read reads stack files, of which "-" is stdin. If name is empty, each file is a stack that is named by its path.
func Read(files []string, name string, stdin io.Reader) (*Stack, error) {
	s, in := &Stack{}, stackfile.Input{ToApply: true}
	for _, file := range files {
		entries, problems := len(in.Entries), len(in.Errors)
		label := file
		if file == "-" {
			label = "standard input"
			in.Read(label, stdin)
		} else {
			in.ReadFile(file)
		}
		if len(in.Entries) == entries && len(in.Errors) == problems {
			// An editor or a failed command may have left it empty, so it must not count as a wish for no functions.
			in.Fail(stackfile.Source{File: label}, errors.New("it has no function; list them under functions, "+
				"and remove a stack's last one with faas-cli remove"))
		}
		stackName := cmp.Or(name, nameOfFile(file))
		s.names = append(s.names, stackName)
		for _, e := range in.Entries[entries:] {
			if e.Manifest != nil {
				in.Fail(e.Source, errors.New("it is a SharePod, and not a stack's function; apply it with kubectl"))
			}
			s.functions = append(s.functions, wanted{Source: e.Source, deployment: e.Deployment, stackName: stackName})
		}
	}
	for _, g := range in.Groups {
		in.Fail(g.Source, fmt.Errorf("it is a FunctionGroup, and not a stack's function; "+
			"apply it with kubectl, send it to PUT /system/groups, or write %s", function.KeyCalls))
	}
	s.Warnings, s.Gateways = in.Warnings, in.Gateways
	return s, refuse(in.Errors)
}

// IsStream tells whether a file can be read only once, or has a path that stands for other files at other times.
func IsStream(file string) bool {
	path, _ := filepath.Abs(file) // Without a current folder, only an absolute path can be read at all.
	info, err := os.Stat(path)
	isDescriptor := path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
	return file == "-" || isDescriptor || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// nameOfFile returns this machine's name and the file's absolute path, or "" for a stream. Links are not followed, so a
// link that is pointed at each new release stays one stack.
func nameOfFile(file string) string {
	host, hostErr := os.Hostname()
	path, pathErr := filepath.Abs(file)
	if hostErr != nil || pathErr != nil || IsStream(file) {
		return ""
	}
	return strings.ToValidUTF8(host+":"+path, "\uFFFD")
}

// CanPrune refuses a stack that has no name by which to find what it applied earlier.
func (s *Stack) CanPrune() error {
	if slices.Contains(s.names, "") {
		return errors.New("--prune: a stack from standard input or a pipe has no path to know it by; name it with --stack")
	}
	return nil
}

// Check makes the checks that need no provider, given the limits that the provider will have.
func (s *Stack) Check(limits function.Limits) error {
	var problems stackfile.Problems
	for _, w := range s.functions {
		d := w.deployment
		d.Namespace = cmp.Or(d.Namespace, function.DefaultNamespace)
		if err := cmp.Or(function.CheckName("namespace", d.Namespace), checkOffline(d, limits)); err != nil {
			problems.Fail(w.Source, err)
		}
	}
	return refuse(problems.Errors)
}

func checkOffline(d types.FunctionDeployment, limits function.Limits) error {
	if function.TakesDefaults(d) {
		_, err := function.ReadWritten(d)
		return err
	}
	f, err := function.Parse(function.AsWritten(d), limits)
	if err == nil && f.OnHost() {
		_, err = f.Argv(nil)
	}
	return err
}

// refuse returns the error for a stack that has problems, or nil if it has none.
func refuse(problems []stackfile.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.String())
	}
	return errors.New(withList("nothing was changed:", lines))
}

// withList puts a single item on the heading's line, and several below it.
func withList(heading string, items []string) string {
	if len(items) == 1 {
		return heading + " " + items[0]
	}
	return heading + "\n  " + strings.Join(items, "\n  ")
}
