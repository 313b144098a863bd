package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestReplicaThatDoesNotEndFailsASuspensionAndStopsNothing(t *testing.T) {
	p := openWithFunctionsAtZero(t, "other")
	defer p.Close()
	dir := t.TempDir()
	awaitFile := func(name string) {
		t.Helper()
		must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil, nil
		}))
	}
	script := filepath.Join(dir, "script")
	must(t, os.WriteFile(script, fmt.Appendf(nil,
		"#!/bin/sh\ncd %q; trap ': >signalled' TERM; : >started; until [ -e done ]; do sleep 0.05; done\n", dir), 0o700))
	f, err := function.Parse(types.FunctionDeployment{
		Service: "stubborn", Namespace: function.DefaultNamespace, Image: function.HostImage, EnvProcess: script,
	}, p.config.Limits)
	must(t, err)
	must(t, p.Create(t.Context(), f))
	awaitFile("started")
	must(t, p.Scale(t.Context(), f.Ref, 0))
	awaitFile("signalled")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := p.Suspend(ctx); !errors.Is(err, context.DeadlineExceeded) {
		p.Resume()
		t.Fatalf("the suspension gave %v", err)
	}
	must(t, p.Wake(t.Context(), refOf("other")))
	must(t, os.WriteFile(filepath.Join(dir, "done"), nil, 0o600))
	must(t, p.Suspend(t.Context()))
	p.Resume()
}
