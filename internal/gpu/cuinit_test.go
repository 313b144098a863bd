package gpu

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

func TestCuInitIsTriedUntilTheFabricIsUp(t *testing.T) {
	path, down := filepath.Join(t.TempDir(), "libcuda.so.1"), t.TempDir()
	compile := exec.Command("cc", "-shared", "-fPIC", fmt.Sprintf("-DFABRIC_DOWN=%q", down), "-o", path, "testdata/cuda.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	synctest.Test(t, func(t *testing.T) {
		driver := &Driver{}
		driver.loadCheckpoints(path)
		go driver.RetryInit(t.Context(), slog.New(slog.DiscardHandler))
		time.Sleep(3*initRetryInterval + time.Second)
		card := driver.WithGateStatus(model.GPU{})
		if !card.NoGate || !strings.Contains(card.WhyNoGate, "error 802") || !strings.Contains(card.WhyNoGate, "nvidia-fabricmanager") {
			t.Errorf("while the fabric is down the card is %+v", card)
		}
		if err := os.Remove(down); err != nil {
			t.Fatal(err)
		}
		time.Sleep(initRetryInterval)
		if card = driver.WithGateStatus(card); card.NoGate || card.WhyNoGate != "" {
			t.Errorf("once it is up the card is %+v", card)
		}
	})
}

func TestGateBeginsOnceCuInitWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &card{
			clients: map[int]*client{pid1: {owner: "a"}, pid2: {owner: "b"}}, tenants: map[string]model.Tenant{"a": temporal(300), "b": temporal(700)},
		}
		driver, log := &Driver{Library: c, reopen: func() (Checkpoints, error) { return c, nil }}, slog.New(slog.DiscardHandler)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { NewEnforcer(driver, Daemon{}, log, c.watch, func() {}).Run(ctx) })
		time.Sleep(3 * time.Second)
		before := c.client(pid1).calls
		driver.RetryInit(ctx, log)
		time.Sleep(3 * time.Second)
		if after := c.client(pid1); before != 0 || after.locks == 0 {
			t.Errorf("it had %d calls before, and is now %+v", before, after)
		}
	})
}
