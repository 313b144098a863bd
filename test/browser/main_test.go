//go:build browser

// Package browser_test drives the page in Debian's Chromium. Run it with make test-page.
package browser_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var (
	binaries    harness.Binaries
	screenshots = flag.String("screenshots", "", "folder to put pictures of the page in")
)

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, "-race")) }

// tab is a page whose failures end the test.
type tab struct {
	*rod.Page
	t testing.TB
}

func open(t testing.TB, url string) tab {
	t.Helper()
	// It can reach nothing but loopback. Root has no sandbox.
	chromium := launcher.New().Bin("chromium").Leakless(false).NoSandbox(true).UserDataDir(t.TempDir()).
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").Set("no-proxy-server")
	address, err := chromium.Launch()
	harness.Must(t, err)
	browser := rod.New().ControlURL(address).NoDefaultDevice().WithPanic(func(v any) { t.Fatal(v) }).MustConnect().Timeout(3 * harness.Patience)
	t.Cleanup(func() {
		_ = browser.Close()
		chromium.Cleanup()
	})
	return tab{Page: browser.MustPage(url).MustWaitLoad(), t: t}
}

// signIn uses the keyboard alone.
func (b tab) signIn(password string) {
	b.MustInsertText(password)
	harness.Must(b.t, b.Keyboard.Type(input.Enter))
}

func (b tab) text() string { return b.MustEval(`() => document.body.innerText`).Str() }

func (b tab) await(texts ...string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error { return harness.Contains(b.text(), texts...) })
}

// look requires that the page fits a wide and a narrow window, and takes its picture in light and dark where that is asked for.
func (b tab) look(name string) {
	b.t.Helper()
	for scheme, width := range map[string]int{"light": 1280, "dark": 375} {
		b.MustSetViewport(width, 800, 1, false)
		harness.Must(b.t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b.Page))
		if got := b.MustEval(`() => document.documentElement.scrollWidth`).Int(); got > width {
			b.t.Errorf("%s is %d pixels wide in a window of %d", name, got, width)
		}
		if *screenshots != "" {
			b.MustScreenshotFullPage(filepath.Join(*screenshots, name+"-"+scheme+".png"))
		}
	}
}
