//go:build clients

// Package clients_test calls the provider as its users do: with the vendors' Python clients, from Chromium, and through Debian's
// nginx. Run it with "make test-clients".
package clients_test

import (
	"os"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var binaries harness.Binaries

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, "-race")) }
