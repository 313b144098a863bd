// Package browser drives the page in Debian's Chromium.
package browser

import (
	"net/url"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Tab is a page whose failures end the test.
type Tab struct {
	*rod.Page
	T testing.TB
}

// Open starts a browser that can reach nothing but the address's host.
func Open(t testing.TB, address string) Tab {
	t.Helper()
	parsed, err := url.Parse(address)
	harness.Must(t, err)
	// Root has no sandbox.
	chromium := launcher.New().Bin("chromium").Leakless(false).NoSandbox(true).UserDataDir(t.TempDir()).
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+parsed.Hostname()).Set("no-proxy-server")
	control, err := chromium.Launch()
	harness.Must(t, err)
	browser := rod.New().ControlURL(control).NoDefaultDevice().WithPanic(func(v any) { t.Fatal(v) }).MustConnect()
	t.Cleanup(func() {
		_ = browser.Close()
		chromium.Cleanup()
	})
	return Tab{Page: browser.MustPage(address).Timeout(10 * harness.Patience).MustWaitLoad(), T: t}
}

// SignIn uses the keyboard alone.
func (b Tab) SignIn(password string) {
	b.MustInsertText(password)
	harness.Must(b.T, b.Keyboard.Type(input.Enter))
}

// Text gives all that can be seen.
func (b Tab) Text() string { return b.MustEval(`() => document.body.innerText`).Str() }

// Await waits until all of the texts can be seen.
func (b Tab) Await(texts ...string) {
	b.T.Helper()
	harness.Eventually(b.T, func() error { return harness.Contains(b.Text(), texts...) })
}
