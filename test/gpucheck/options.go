package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

const (
	defaultLimit = 20 * time.Minute
	// quickLimit leaves enough of five minutes to stop a provider that hangs, and to print the table.
	quickLimit = 5*time.Minute - stopPatience - 10*time.Second
)

// options holds the command line.
type options struct {
	provider, python, simulate, gpu string
	only                            *regexp.Regexp
	quick                           bool
	// recordTo is the file for the replies of the driver and the control program, or "" where none is wanted.
	recordTo string
	// window is how long each load is measured, and limit how long the whole run may take.
	window, limit time.Duration
}

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("gpu-check", flag.ExitOnError)
	flags.StringVar(&o.provider, "provider", "bin/faas-slice", "the faas-slice binary")
	flags.StringVar(&o.python, "python", "python3", "a Python that has PyTorch")
	flags.StringVar(&o.simulate, "simulate-gpus", "", "rehearse on simulated GPUs, such as 1x80Gi")
	flags.StringVar(&o.gpu, "gpu", "0", "the real GPU to use, by index or UUID")
	flags.BoolVar(&o.quick, "quick", false, "run only the throughput, slice and wake rows, and end within five minutes")
	flags.StringVar(&o.recordTo, "record", "", "save the replies of the driver and of MPS's control program to this JSON file")
	flags.DurationVar(&o.limit, "timeout", 0, fmt.Sprintf(
		"give up what is left after this long, and print the table (default %s, or %s with --quick)", defaultLimit, quickLimit))
	only := flags.String("only", "", "run only the checks that have a row whose name matches this regular expression")
	seconds := flags.Float64("seconds", 0, "how long each load is measured (default 5, or 1 when simulated)")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	var err error
	switch o.only, err = regexp.Compile(*only); {
	case err != nil:
		return o, fmt.Errorf("--only: %w", err)
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; see --help", flags.Arg(0))
	case o.quick && o.limit > quickLimit:
		return o, fmt.Errorf("--timeout: a --quick run ends within five minutes; write %s or less, or leave it out", quickLimit)
	case *seconds < 0:
		return o, errors.New("--seconds: it is negative; write a time such as 5")
	case *seconds > 0:
		o.window = time.Duration(*seconds * float64(time.Second))
	case o.simulate != "":
		o.window = time.Second
	default:
		o.window = 5 * time.Second
	}
	if o.quick {
		o.limit = cmp.Or(o.limit, quickLimit)
	}
	o.limit = cmp.Or(o.limit, defaultLimit)
	return o, checkWritable(o.recordTo)
}

// checkWritable finds a bad --record before the run, and not after it. It keeps what the file holds.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return fmt.Errorf("--record: %w; name a file that can be written", err)
	}
	return file.Close()
}

// chosenChecks gives the checks that the flags ask for, in the order in which they run.
func (o options) chosenChecks() []check {
	candidates := checks
	if o.quick {
		candidates = quickChecks
		if o.recordTo != "" {
			candidates = slices.Concat(quickChecks, recordedChecks)
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c check) bool { return !c.matches(o.only) })
}
