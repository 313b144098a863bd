package doctor

import (
	"fmt"
	"io"
	"strings"
)

type verdict string

const (
	passed  verdict = "ok"
	warned  verdict = "warn"
	failed  verdict = "FAIL"
	skipped verdict = "skip"
	// rehearsed is a measurement whose steps ran on a simulated GPU.
	rehearsed verdict = "ran"
)

// The names of the measurements.
const smShare, memoryCap, timeShare, wakeTime = "SM share", "memory cap", "time share", "wake time"

// finding is how one check ended.
type finding struct {
	verdict    verdict
	check      string
	text, cure string
}

func pass(check, format string, args ...any) finding {
	return finding{verdict: passed, check: check, text: fmt.Sprintf(format, args...)}
}

func rehearse(check, text string) finding {
	return finding{verdict: rehearsed, check: check, text: text + "; nothing was measured"}
}

func fail(check, text, cure string) finding { return finding{failed, check, text, cure} }

func warn(check, text, cure string) finding { return finding{warned, check, text, cure} }

func skip(why string, checks ...string) (findings []finding) {
	for _, check := range checks {
		findings = append(findings, finding{verdict: skipped, check: check, text: why})
	}
	return findings
}

// failFirst fails the first of the checks, and skips the others, which need it.
func failFirst(err error, cure, whySkipped string, checks ...string) []finding {
	return append([]finding{fail(checks[0], err.Error(), cure)}, skip(whySkipped, checks[1:]...)...)
}

// report prints findings as they come, and counts them.
type report struct {
	out io.Writer
	// prefix opens every line, so that a simulated one says so wherever it is pasted.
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
		if f.cure != "" {
			r.line("%22scure: %s", "", f.cure)
		}
	}
}

// end gives an error where a check has failed.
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
