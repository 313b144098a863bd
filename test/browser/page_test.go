//go:build browser

package browser_test

import (
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/faas-slice/faas-slice/test/internal/browser"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestPageShowsADeployToWhoeverSignsIn(t *testing.T) {
	dir, flags := t.TempDir(), []string{"--simulate-gpus", "2x16Gi"}
	p := harness.StartLocal(t, binaries, dir, flags...)
	p.MustDeploy(t, p.Function("sleeper", "kubeshare/gpu_mem=4Gi", "faas-slice/park-after=1s", "FAAS_SLICE_SIMULATED_MEMORY=3Gi"))
	b := browser.Open(t, p.URL)
	b.SignIn("guess")
	b.Await("refuses that user or password")
	if text := b.Text(); strings.Contains(text, "sleeper") || strings.Contains(text, "GPU") {
		t.Errorf("a stranger sees %q", text)
	}
	look(b, "login")
	b.SignIn(p.Password)
	b.Await("GPU 0", "Simulated 16Gi", "sleeper", "Parked: 1", "4Gi parked, with no limit", "A call wakes it")

	const markup = `<img src=x onerror="document.title='taken'"><b>bold</b>`
	p.MustDeploy(t, p.Function("classify", "kubeshare/gpu_request=0.25", "kubeshare/gpu_mem=2Gi", "FAAS_SLICE_SIMULATED_MEMORY=1Gi", "example.com/note="+markup))
	harness.Must(t, p.ScaleFunction(t.Context(), "classify", "", 2))
	p.AwaitReady(t, "classify", 2)
	p.MustDeploy(t, p.Function("too-large", "kubeshare/gpu_request=1"))
	stop := p.Load(t, "classify?sleep=20ms&burn=2", 2)
	b.Await("classify", "2 of 2", "50% booked", "4Gi of 16Gi booked, 2Gi used", "1 → 2", "it was set by hand", "is waiting: needs 1.00 of a GPU")

	// The filter, the two buttons, and then the function.
	harness.Must(t, b.Keyboard.Type(input.Slash, input.Tab, input.Tab, input.Tab, input.Enter))
	b.Await(markup, "healthy", "25%, 2Gi")
	if b.MustHas("main img, .settings b") || b.MustInfo().Title != "faas-slice" {
		t.Error("an annotation became markup")
	}
	look(b, "fleet")
	stop()

	p.Signal(syscall.SIGTERM)
	b.Await("The provider does not answer", "These figures are old", "classify")
	look(b, "old")
	harness.StartLocal(t, binaries, dir, append(flags, "--listen", strings.TrimPrefix(p.URL, "http://"))...)
	harness.Eventually(t, func() error {
		if text := b.Text(); strings.Contains(text, "figures are old") || strings.Contains(text, "does not answer") {
			return errors.New(text)
		}
		return nil
	})
	if focused := b.MustEval(`() => document.activeElement.dataset.opens`).Str(); focused != "classify" {
		t.Errorf("the focus has moved to %q", focused)
	}
	b.MustElement("#leave").MustClick()
	if html := b.MustHTML(); strings.Contains(html, "classify") {
		t.Errorf("after signing out, the page holds %s", html)
	}
}

func TestFunctionsPageCannotReachThePassword(t *testing.T) {
	p := harness.StartLocal(t, binaries, t.TempDir())
	b := browser.Open(t, p.URL+"/ui/")
	b.SignIn(p.Password)
	b.Await("No function is deployed")
	look(b, "empty")

	p.MustDeploy(t, p.Function("nosy"))
	b.MustNavigate(p.URL + "/function/nosy/instant").MustWaitLoad()
	opened := b.MustWaitOpen()
	_, err := proto.RuntimeEvaluate{Expression: `window.page = window.open("/ui/"); 0`, UserGesture: true}.Call(b.Page)
	harness.Must(t, err)
	page := browser.Tab{Page: opened(), T: t}
	page.Await("Sign in")
	if got := b.MustEval(`() => { try { return window.page.document.title } catch (error) { return error.name } }`).Str(); got != "SecurityError" {
		t.Errorf("a function's page reads %q of ours", got)
	}
	if stored := b.MustEval(`() => localStorage.length + sessionStorage.length + document.cookie.length`).Int(); stored != 0 {
		t.Error("something is stored")
	}
	if header := p.Do(t, http.MethodGet, "/function/nosy/worker", "").Header; header.Get("Service-Worker-Allowed") != "" || header.Get("Content-Type") != "text/javascript" {
		t.Errorf("a function may put a worker before the page: %v", header)
	}
}
