package function_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func readPaths(passive string) (function.Paths, error) {
	return function.ReadPaths(map[string]string{
		function.KeyPassivePaths: passive, slice.KeyParkPath: "/sleep?level=1", slice.KeyWakePath: " admin/wake_up/",
	})
}

func TestPassivePathsMatchOnlyAsWritten(t *testing.T) {
	paths, err := readPaths(" /metrics,health/\n\t/docs/* ,, /\n")
	if err != nil {
		t.Fatal(err)
	}
	for want, targets := range map[bool]string{
		true: "/metrics /metrics/ /metrics?a=/../b /health / /?q /docs /docs/ /docs/a/b%20c.html",
		false: `/metrics2 /metrics/gpu /Metrics /%6detrics //metrics /metrics/../v1/chat /v1/chat?/metrics /v1/../metrics /docs2 ` +
			`/docs/../v1/chat /docs/%2e%2e/v1/chat /docs/%252E./v1 /docs/..;/v1 /docs/a\..\..\v1 /docs/.%09./v1 /docs%2f..%2fv1`,
	} {
		for target := range strings.FieldsSeq(targets) {
			if paths.Passive.Match(target) != want {
				t.Errorf("%s is passive: %t", target, !want)
			}
		}
	}
}

func TestBadPassivePathsAreRefused(t *testing.T) {
	for written, words := range map[string]string{
		"/*": "every call", "*": "every call", "/metrics?all": "has a query", "http://host/metrics": "not a plain path",
		"/a/../b": "not a plain path", "/metrics*": "not a plain path", `["/metrics"]`: "not a plain path",
		"/metrics;/health": "not a plain path", "/metrics /Sleep": slice.KeyParkPath, "/admin/wake_up/*": slice.KeyWakePath,
	} {
		paths, err := readPaths(written)
		if err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), function.KeyPassivePaths) {
			t.Errorf("%s gave %v", written, err)
		}
		if len(paths.Hidden) != 2 {
			t.Errorf("%s left %d paths hidden", written, len(paths.Hidden))
		}
	}
}

func TestPassivePathsChangeWithoutARestart(t *testing.T) {
	revision := func(passive string) string {
		d := types.FunctionDeployment{Service: "f", Image: "f", Annotations: &map[string]string{function.KeyPassivePaths: passive}}
		f, err := function.Parse(d, function.DefaultLimits())
		if err != nil || !f.Paths.Passive.Match(passive) {
			t.Fatalf("%s gave %+v, %v", passive, f, err)
		}
		return f.Revision(1, nil)
	}
	if revision("/metrics") != revision("/health") {
		t.Error("the revision changed")
	}
}

func TestHiddenPathsAreFoundInEverySpelling(t *testing.T) {
	paths, _ := readPaths("")
	for want, targets := range map[string]string{
		slice.KeyParkPath: `/sleep /sleep?level=2 /SLEEP /sleep/ //sleep /./sleep/. /\sleep /sleep\ /%73leep /%2573leep /%25%37%33leep ` +
			`/%2Fsleep /sleep%0A /sl%09eep /sleep%20 /sleep%00.html /sleep;a=b /sleep;a/b /;/sleep /sleep#a /sleep%3Fa/b /sleep%23a ` +
			`/metrics/../sleep /v1/%2e%2e/sleep /a/..;/sleep /../sleep /sleep/a%2Fb/.. //host/sleep /%zz/../%73leep /%C5%BFleep ` +
			"/%" + strings.Repeat("25", 30000) + "73leep",
		slice.KeyWakePath: `/admin/wake_up /admin//wake%5Fup/ /admin\Wake_Up /admin;a%2Fb/wake_up /admin/a/../wake_up`,
		"":                `/ /sleepy /sleep/status /docs/sleep /docs//sleep /v1/chat?/sleep /is_sleeping /wake_up /admin /wake_up/../admin /100% /a/../b`,
	} {
		for target := range strings.FieldsSeq(targets) {
			if got := function.HiddenBy(paths.Hidden, target); got != want {
				t.Errorf("%.40s is hidden by %q, and not by %q", target, got, want)
			}
		}
	}
}

// The model is a chain of servers, each of which resolves dot segments and then decodes the path.
func FuzzNoChainOfServersReachesAHiddenPathOrLeavesAPassiveOne(f *testing.F) {
	for _, seed := range []string{"sleep", "a/../%73leep", "docs/%252e%252e/sleep", "docs/a", "sleep/a%2Fb/.."} {
		f.Add(seed)
	}
	paths, _ := readPaths("/docs/*")
	f.Fuzz(func(t *testing.T, rest string) {
		target := "/" + rest
		seen, _, _ := strings.Cut(target, "?")
		for range 4 {
			seen = path.Clean(seen)
			if seen == "/sleep" && function.HiddenBy(paths.Hidden, target) == "" {
				t.Fatalf("%q is not hidden", target)
			}
			if !strings.HasPrefix(seen+"/", "/docs/") && paths.Passive.Match(target) {
				t.Fatalf("%q is passive, and leads to %q", target, seen)
			}
			if decoded, err := url.PathUnescape(seen); err == nil {
				seen = decoded
			}
		}
	})
}
