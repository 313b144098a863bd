//go:build browser

// Package browser_test drives the page in Debian's Chromium. Run it with make test-page.
package browser_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/faas-slice/faas-slice/test/internal/browser"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var (
	binaries    harness.Binaries
	screenshots = flag.String("screenshots", "", "folder to put pictures of the page in")
)

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, "-race")) }

// look requires that the page fits a wide and a narrow window, and takes its picture in light and dark where that is asked for.
func look(b browser.Tab, name string) {
	b.T.Helper()
	for scheme, width := range map[string]int{"light": 1280, "dark": 375} {
		b.MustSetViewport(width, 800, 1, false)
		harness.Must(b.T, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b.Page))
		if got := b.MustEval(`() => document.documentElement.scrollWidth`).Int(); got > width {
			b.T.Errorf("%s is %d pixels wide in a window of %d", name, got, width)
		}
		if *screenshots != "" {
			b.MustScreenshotFullPage(filepath.Join(*screenshots, name+"-"+scheme+".png"))
		}
	}
}
