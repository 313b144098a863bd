package plan

import "github.com/faas-slice/faas-slice/internal/cli/stackfile"

type (
	// Input has the functions and groups to plan for.
	Input = stackfile.Input
	// Problem is an error or a warning.
	Problem = stackfile.Problem

	source = stackfile.Source
	entry  = stackfile.Entry
)

type problems stackfile.Problems

func (p *problems) fail(at source, err error) { (*stackfile.Problems)(p).Fail(at, err) }

func (p *problems) warn(at source, message string) { (*stackfile.Problems)(p).Warn(at, message) }
