//go:build clients

package clients_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var nginxRoot = flag.String("nginx", "", "folder with the files of Debian's packages nginx and nginx-common")

// stockSite changes none of nginx's settings. Its addresses and paths are those of the manual.
const stockSite = `server {
	listen 443 ssl;
	ssl_certificate /etc/faas-slice/tls.crt;
	ssl_certificate_key /etc/faas-slice/tls.key;
	location / { proxy_pass http://127.0.0.1:8080; }
}`

// timeScale is how much shorter all times are than in the manual.
const timeScale = 60

// manualsSite gives the manual's configuration, with its times scaled down.
func manualsSite(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/tls.md")
	harness.Must(t, err)
	_, site, _ := strings.Cut(string(page), "```nginx\n")
	site, _, _ = strings.Cut(site, "```")
	return regexp.MustCompile(`\d+s;`).ReplaceAllStringFunc(site, func(written string) string {
		seconds, _ := strconv.Atoi(strings.TrimSuffix(written, "s;"))
		return fmt.Sprintf("%dms;", 1000*seconds/timeScale)
	})
}

// startNginx runs nginx with Debian's nginx.conf and one site, before a provider. Only paths and addresses are changed.
func startNginx(t *testing.T, p *harness.Local, site string) *harness.Provider {
	t.Helper()
	stock, err := os.ReadFile(filepath.Join(*nginxRoot, "etc/nginx/nginx.conf"))
	if err != nil {
		t.Fatalf(`%v; run this test with "make test-clients"`, err)
	}
	self, err := user.Current()
	harness.Must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	address, dir, files := free.Addr().String(), t.TempDir(), testcert.Write(t)
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += fmt.Sprintf("\n%s_temp_path %s/%[1]s;", kind, dir)
	}
	site = strings.NewReplacer("listen 443", "listen "+address, "http://127.0.0.1:8080", p.URL,
		"/etc/faas-slice/tls.crt", files.Cert, "/etc/faas-slice/tls.key", files.Key).Replace(site)
	config := strings.NewReplacer("www-data", self.Username, "/run/", dir+"/", "/var/log/nginx/", dir+"/",
		"include /etc/nginx/conf.d/*.conf;", site, "/etc/nginx/", *nginxRoot+"/etc/nginx/").Replace(string(stock))
	testcert.Put(t, filepath.Join(dir, "nginx.conf"), []byte(config))

	nginx := exec.CommandContext(t.Context(), filepath.Join(*nginxRoot, "usr/sbin/nginx"), "-c", dir+"/nginx.conf", "-g", "daemon off;")
	nginx.Stderr, nginx.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	nginx.Cancel = func() error { return nginx.Process.Signal(syscall.SIGTERM) }
	harness.Must(t, free.Close())
	harness.Must(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() })
	harness.AwaitPort(t, address)
	return harness.Connect("https://"+address, p.Password, p.Image, p.Command)
}

func TestManualsSettingsMendWhatStockNginxBreaks(t *testing.T) {
	p := harness.StartLocal(t, binaries, t.TempDir())
	p.MustDeploy(t, p.Function("quick"))
	p.AwaitReady(t, "quick", 1)
	// This is nginx's default of 60 s, scaled down. A site's own setting overrides it.
	scaledDefault := fmt.Sprintf("proxy_read_timeout %dms;\n", 60_000/timeScale)

	for _, c := range []struct {
		name, site          string
		slowLoad, largeBody int
		hasWebSockets       bool
	}{
		{"stock", stockSite, http.StatusGatewayTimeout, http.StatusRequestEntityTooLarge, false},
		{"manual", manualsSite(t), http.StatusOK, http.StatusOK, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			front := startNginx(t, p, scaledDefault+c.site)
			p.MustDeploy(t, p.Function(c.name, "faas-slice/openai-model="+c.name, fmt.Sprint("-start-after=", 2*time.Minute/timeScale)))
			// The load then begins only with the call.
			harness.Must(t, p.ScaleFunction(t.Context(), c.name, "", 0))
			if reply := front.Do(t, http.MethodPost, "/v1/chat/completions", `{"model": "`+c.name+`"}`); reply.Status != c.slowLoad {
				t.Errorf("a call to a model that is loading gets %+v", reply)
			}
			large := front.Request(t, http.MethodPost, "/function/quick/upload", strings.Repeat("x", 2<<20))
			if reply, err := harness.Send(large); reply.Status != c.largeBody {
				t.Errorf("a large body gets %+v, %v", reply, err)
			}
			options := &websocket.DialOptions{HTTPClient: harness.StreamClient, HTTPHeader: http.Header{"Origin": {front.URL}}}
			conn, _, err := websocket.Dial(t.Context(), front.URL+"/function/quick/websocket", options) //nolint:bodyclose // The library closes it.
			if err == nil {
				_ = conn.CloseNow()
			}
			if (err == nil) != c.hasWebSockets {
				t.Errorf("a WebSocket gives %v", err)
			}
		})
	}
}

func TestStockNginxPassesOnEachTokenBecauseOfOurHeader(t *testing.T) {
	p := harness.StartLocal(t, binaries, t.TempDir())
	p.MustDeploy(t, p.Function("f", "faas-slice/openai-model=m"))
	p.AwaitReady(t, "f", 1)
	// The function writes each token only when the one before it has come through.
	stream := func(front *harness.Provider, path string, patience time.Duration) error {
		const tokens = 3
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		request := front.Request(t, http.MethodPost, fmt.Sprint(path, "?count=", tokens), `{"model": "m"}`)
		response, err := harness.StreamClient.Do(request.WithContext(ctx))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		events := bufio.NewReader(response.Body)
		for i := range tokens {
			p.Do(t, http.MethodGet, "/function/f/next", "")
			if _, err := fmt.Fscanf(events, fmt.Sprintf("data: %d\n\n", i)); err != nil {
				return err
			}
		}
		return nil
	}
	stock := startNginx(t, p, stockSite)
	for _, path := range []string{"/v1/tokens", "/function/f/v1/tokens"} {
		harness.Must(t, stream(stock, path, harness.Patience))
	}
	if stream(startNginx(t, p, "proxy_ignore_headers X-Accel-Buffering;\n"+stockSite), "/v1/tokens", time.Second) == nil {
		t.Error("the tokens come one by one without the header too, so this test shows nothing")
	}
}
