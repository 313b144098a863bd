package doctor

import (
	"fmt"
	"io"
	"strings"
)

// verdict is the outcome of one check, as the report prints it.
type verdict string

const (
	passed  verdict = "ok"
	warned  verdict = "warn"
	failed  verdict = "FAIL"
	skipped verdict = "skip"
	// ranSimulated means that a measurement's steps all ran, but on a simulated GPU, so nothing was measured.
	ranSimulated verdict = "ran"
)

// The names of the checks that measure a test tenant.
const (
	smShareCheck   = "SM share"
	memoryCapCheck = "memory cap"
	timeShareCheck = "time share"
	wakeTimeCheck  = "wake time"
)

// finding is the result of one check.
type finding struct {
	verdict verdict
	// check is the check's name.
	check string
	// text says what was found.
	text string
	// remedy tells the user how to fix a failure or a warning.
	remedy string
}

func pass(check, format string, args ...any) finding {
	return finding{verdict: passed, check: check, text: fmt.Sprintf(format, args...)}
}

func passSimulated(check, text string) finding {
	return finding{verdict: ranSimulated, check: check, text: text + "; nothing was measured"}
}

func fail(check, text, remedy string) finding { return finding{failed, check, text, remedy} }

func warn(check, text, remedy string) finding { return finding{warned, check, text, remedy} }

// skip returns a skipped finding, with the same reason, for each of the checks.
func skip(why string, checks ...string) (findings []finding) {
	for _, check := range checks {
		findings = append(findings, finding{verdict: skipped, check: check, text: why})
	}
	return findings
}

// failFirstAndSkipRest fails the first of the checks with err, and skips the other checks, which depend on the first.
func failFirstAndSkipRest(err error, remedy, whySkipped string, checks ...string) []finding {
	return append([]finding{fail(checks[0], err.Error(), remedy)}, skip(whySkipped, checks[1:]...)...)
}

// report prints findings as they arrive, and counts them by verdict.
type report struct {
	out io.Writer
	// prefix starts every line. It marks the output of a simulated run, so that no pasted line passes for a real
	// result.
	prefix string
	counts map[verdict]int
}

func (r *report) line(format string, args ...any) {
	fmt.Fprintln(r.out, r.prefix+strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " "))
}

func (r *report) add(findings ...finding) {
	for _, f := range findings {
		r.counts[f.verdict]++
		r.line("  %-4s  %-12s  %s", f.verdict, f.check, f.text)
		if f.remedy != "" {
			r.line("%22scure: %s", "", f.remedy)
		}
	}
}

// end returns an error if any check has failed, and otherwise prints the summary line.
func (r *report) end() error {
	if r.counts[failed] > 0 {
		return fmt.Errorf("%s%d of the checks failed", r.prefix, r.counts[failed])
	}
	switch {
	case r.prefix != "":
		r.line("Nothing failed, which says nothing about a real GPU.")
	case r.counts[skipped] > 0:
		r.line("Nothing failed, but what was skipped is not proved.")
	case r.counts[warned] > 0:
		r.line("Nothing failed, but what is warned of may stop a replica.")
	default:
		r.line("Slices hold.")
	}
	return nil
}
