// Gpucheck measures on a real GPU what faas-slice promises, and prints a table of asked, measured and verdict.
// It starts `faas-slice local` and drives it through the API, so it imports nothing of the product and needs no cgo.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

// checks run in this order. Those that matter most come first, in case the run is cut short. The last ones mistreat
// the driver and MPS, so they cannot spoil what the others measure.
var checks = []check{
	throughputCheck, sliceCheck, wakeCheck,
	deleteCheck, strayCheck, temporalCheck,
	graphs.check(), matmul.check(), tailCheck,
	pathCheck, swapCheck, parkDelayCheck, untouchedCheck, memoryCheck, crashCheck, doctorCheck, profileCheck,
	limitsCheck, repliesCheck, longPipesCheck, driverCheck, daemonKillCheck,
}

// quickChecks are those of --quick. With --record, recordedChecks follow them in the time that is left.
var (
	quickChecks    = []check{quickThroughputCheck, sliceCheck, wakeCheck}
	recordedChecks = []check{repliesCheck, driverCheck}
)

func main() {
	log.SetFlags(log.Ltime)
	o, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpu-check:", err)
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "gpu-check:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	chosen := o.chosenChecks()
	if len(chosen) == 0 {
		return fmt.Errorf("--only: %q matches no row of this run; docs/gpu-check.md lists their names", o.only)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, o.limit, fmt.Errorf("the run took over %s (--timeout)", o.limit))
	defer cancel()

	m, err := inspect(ctx, o)
	if err != nil {
		return err
	}
	results := runChecks(ctx, m, chosen)
	err = writeTable(os.Stdout, m.String(), results)
	if o.recordTo != "" {
		err = errors.Join(err, m.saveReplies())
	}
	if err != nil {
		return err
	}
	if failed := countFailed(results); failed > 0 {
		return fmt.Errorf("%d of %d rows failed or did not run", failed, len(results))
	}
	return nil
}
