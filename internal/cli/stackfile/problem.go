package stackfile

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Source is a place in the input files.
type Source struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Function is the name of the function or FunctionGroup that is defined there.
	Function string `json:"function,omitempty"`
	// filled has the fields of that definition in which a ${VAR} was filled in.
	filled []filledField
}

// Problem is an error or a warning.
type Problem struct {
	Source
	Message string `json:"message"`
}

// String formats the problem as one line. Control characters are replaced, so that text from a file cannot forge further
// lines.
func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
	}
	if p.Function != "" {
		text += fmt.Sprintf(": %.80s", p.Function)
	}
	return plain.Text(strings.TrimPrefix(text+": "+p.Message, ": "))
}

// Problems are all that is wrong with some files.
type Problems struct {
	Errors   []Problem `json:"errors"`
	Warnings []Problem `json:"warnings"`
}

// Fail records an error. If the error is about a field whose value came from a ${VAR}, the record names that variable.
func (p *Problems) Fail(at Source, err error) {
	p.Errors = append(p.Errors, Problem{at, err.Error() + nameVariables(at.filled, err.Error())})
}

// Warn records a warning.
func (p *Problems) Warn(at Source, message string) {
	p.Warnings = append(p.Warnings, Problem{at, message})
}

// WriteProblems prints the warnings, and then the errors.
func (p *Problems) WriteProblems(w io.Writer) {
	for _, problem := range p.Warnings {
		fmt.Fprintln(w, "warning:", problem)
	}
	for _, problem := range p.Errors {
		fmt.Fprintln(w, "error:", problem)
	}
}

func (p *Problems) warnUnknown(at Source, path string) {
	message := fmt.Sprintf("%.200s is ignored, as there is no such field", path)
	if strings.HasSuffix(path, "nvidia.com/gpu") {
		message += "; for whole GPUs, write their number in the annotation " + slice.KeyCount
	} else if home := homeOfKey(path); home != "" {
		message += "; indent it under " + home
	}
	p.Warn(at, message)
}
