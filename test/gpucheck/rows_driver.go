package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"
)

var (
	driverRow = row{"driver/replies", note, "NVML's replies, and those of the checkpoint calls for four kinds of process"}

	driverCheck = check{name: "driver", rows: []row{driverRow}, phases: 2, run: checkDriver}
)

// These name the kinds of process in a recording.
const (
	subjectOnGPU    = "on-the-gpu"
	subjectOfMPS    = "mps-client"
	subjectNotOnGPU = "not-on-the-gpu"
	subjectGone     = "gone"
)

// checkDriver uses tenants that the provider neither gates nor parks, so that only the script changes their state.
func checkDriver(ctx context.Context, b *bench) error {
	plain := b.unbooked(probe("plain", "0.25", "2Gi"))
	untouched := b.unbooked(probe("untouched", "0.25", "2Gi"))
	untouched.args = []string{"--lazy"}
	spatial := probe("spatial", "0.25", "2Gi")
	if err := b.startOnGPU(ctx, plain, spatial); err != nil {
		return err
	}
	if err := b.start(ctx, untouched); err != nil {
		return err
	}
	// The less is known of a kind of process, the later it comes, in case a call about it hangs.
	var subjects []string
	for _, subject := range []struct {
		name   string
		tenant tenant
	}{{subjectOnGPU, plain}, {subjectOfMPS, spatial}, {subjectNotOnGPU, untouched}} {
		p, err := b.process(subject.tenant)
		if err != nil {
			return err
		}
		subjects = append(subjects, fmt.Sprintf("%s=%d", subject.name, p.pid))
	}
	subjects = append(subjects, fmt.Sprintf("%s=%d", subjectGone, noPID))
	if b.simulated() {
		b.record(driverRow, true, "none, since a simulated GPU has no driver to ask")
		return nil
	}
	return b.askDriver(ctx, driverScript, subjects)
}

// askDriver runs the script, and records its replies even where it ends early.
func (b *bench) askDriver(ctx context.Context, script string, subjects []string) error {
	cmd := exec.CommandContext(ctx, b.python, append([]string{script, b.card.uuid}, subjects...)...)
	cmd.Env = environment(envPipes + "=" + b.noPipes())
	cmd.WaitDelay = time.Second
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, runErr := cmd.Output()

	var replies []driverReply
	refused := 0
	for line := range bytes.Lines(output) {
		var r driverReply
		if err := json.Unmarshal(line, &r); err != nil {
			return fmt.Errorf("%s printed %.160q: %w", script, line, err)
		}
		replies = append(replies, r)
		if r.Code == nil || *r.Code != 0 {
			refused++
		}
	}
	b.replies.addDriver(replies)
	if runErr != nil {
		return fmt.Errorf("%s ended after %d replies: %w: %s", script, len(replies), runErr, lastLine(complaints.String()))
	}
	b.record(driverRow, true, "%d replies, of which %d are refusals; --record saves them", len(replies), refused)
	return nil
}
