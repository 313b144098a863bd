package plan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// source is a place in the input files.
type source struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Function is the name of the function or FunctionGroup that is defined there.
	Function string `json:"function,omitempty"`
}

// Problem is an error or a warning.
type Problem struct {
	source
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

type problems struct {
	Errors   []Problem `json:"errors"`
	Warnings []Problem `json:"warnings"`
}

func (p *problems) fail(at source, err error) { p.Errors = append(p.Errors, Problem{at, err.Error()}) }

func (p *problems) warn(at source, message string) {
	p.Warnings = append(p.Warnings, Problem{at, message})
}

func (p *problems) warnUnknown(at source, path string) {
	message := fmt.Sprintf("%.200s is ignored, as there is no such field", path)
	if strings.HasSuffix(path, "nvidia.com/gpu") {
		message += "; for whole GPUs, write their number in the annotation " + slice.KeyCount
	}
	p.warn(at, message)
}
