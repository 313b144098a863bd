package harness

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
)

// Registry is Debian's docker-registry with a password, behind a proxy that can hold a pull up.
type Registry struct {
	Address, User, Password string
	// Blobs, while locked, keeps all layers back.
	Blobs    sync.RWMutex
	function []byte
}

// StartRegistry serves until the test ends. Function is the path of a static test function.
func StartRegistry(t *testing.T, address, function string) *Registry {
	t.Helper()
	// It is bcrypt's hash of the password.
	const htpasswd = "reader:$2y$04$3TVM2HX7VUZntShITfaIwOf3I3QTV86bdE3gFayAnmje826Xeo6NW"
	r, dir := &Registry{Address: address, User: "reader", Password: "open-sesame"}, t.TempDir()
	var err error
	r.function, err = os.ReadFile(function)
	Must(t, err)
	inner := strings.Replace(address, ":5000", ":5001", 1)
	Must(t, os.CopyFS(dir, fstest.MapFS{"htpasswd": {Data: []byte(htpasswd)}, "config.yml": {Data: fmt.Appendf(nil,
		`{version: "0.1", storage: {inmemory: {}}, http: {addr: %q}, auth: {htpasswd: {realm: test, path: %q}}}`, inner, filepath.Join(dir, "htpasswd"))}}))
	cmd := exec.CommandContext(t.Context(), "docker-registry", "serve", filepath.Join(dir, "config.yml"))
	// It would take Podman's REGISTRY_AUTH_FILE for a setting of its own.
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	AwaitPort(t, inner)

	listener, err := net.Listen("tcp", address)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: inner})
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
			r.Blobs.RLock()
			defer r.Blobs.RUnlock()
		}
		proxy.ServeHTTP(w, request)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return r
}

// Push puts the test function under "name:tag", in an image whose file /version holds the version. It gives the image's full name.
func (r *Registry) Push(t *testing.T, name, tag, version string) string {
	t.Helper()
	send := func(method, target, kind string, body []byte) Response {
		request, err := http.NewRequestWithContext(t.Context(), method, target, bytes.NewReader(body))
		Must(t, err)
		request.SetBasicAuth(r.User, r.Password)
		request.Header.Set("Content-Type", kind)
		response, err := Send(request)
		if err != nil || response.Status >= http.StatusMultipleChoices {
			t.Fatalf("%s %s: %+v, %v", method, target, response, err)
		}
		return response
	}
	type object = map[string]any
	base := "http://" + r.Address + "/v2/" + name
	upload := func(kind string, data []byte) object {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		send(http.MethodPut, send(http.MethodPost, base+"/blobs/uploads/", "", nil).Header.Get("Location")+"&digest="+digest, "application/octet-stream", data)
		return object{"mediaType": "application/vnd.oci.image." + kind, "digest": digest, "size": len(data)}
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	Must(t, archive.AddFS(fstest.MapFS{"app": {Data: r.function, Mode: 0o755}, "version": {Data: []byte(version), Mode: 0o644}}))
	Must(t, archive.Close())
	layer := upload("layer.v1.tar", files.Bytes())
	config, _ := json.Marshal(object{
		"architecture": runtime.GOARCH, "os": "linux", "created": "2020-01-01T00:00:00Z", "config": object{"Entrypoint": []string{"/app"}},
		"rootfs": object{"type": "layers", "diff_ids": []any{layer["digest"]}},
	})
	const kind = "application/vnd.oci.image.manifest.v1+json"
	manifest, _ := json.Marshal(object{"schemaVersion": 2, "mediaType": kind, "config": upload("config.v1+json", config), "layers": []object{layer}})
	send(http.MethodPut, base+"/manifests/"+tag, kind, manifest)
	return r.Address + "/" + name + ":" + tag
}
