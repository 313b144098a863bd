package suite

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// ChangeOfPassword changes the password and changes it back. The function change returns once all providers have it.
func ChangeOfPassword(t *testing.T, p *harness.Provider, change func(from, to string)) {
	const password = "another-password"
	p.MustDeploy(t, p.Function("bystander"))
	before := p.Call(t, "bystander")
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	stream, err := http.DefaultClient.Do(p.Request(t, http.MethodGet, "/system/logs?name=bystander&follow=1", "").WithContext(ctx))
	harness.Must(t, err)
	defer stream.Body.Close()

	change(p.Password, password)
	defer change(password, p.Password)
	if _, err := io.Copy(io.Discard, stream.Body); err != nil || stream.StatusCode != http.StatusOK {
		t.Errorf("the old password's log stream should end, and gave %s, %v", stream.Status, err)
	}
	harness.Connect(p.URL, password, p.Image, p.Command).AwaitReady(t, "bystander", 1)
	if after := p.Call(t, "bystander"); after.Instance != before.Instance {
		t.Errorf("the replica %s has become %s", before.Instance, after.Instance)
	}
}
