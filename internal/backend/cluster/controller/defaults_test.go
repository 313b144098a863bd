package controller

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// applyWithHub writes the SharePod f as kubectl would. It has a token, and endpoint completes its variable HF_ENDPOINT.
func (w *claimWorld) applyWithHub(t *testing.T, endpoint string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "hub"}, Data: map[string][]byte{"token": []byte("sesame")}}
	var object v1.SharePod
	must(t, yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: f, namespace: ns, annotations: {
  faas-slice/model: "hf://acme/m", faas-slice/cache: "pvc://models"}},
  spec: {podSpec: {containers: [{name: f, image: f, env: [
    {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}, {name: HF_ENDPOINT, %s}]}]}}}`, endpoint), &object))
	must(t, w.server.Create(t.Context(), secret))
	must(t, w.config.Client.Create(t.Context(), &object))
}

func (w *claimWorld) fillDefaults(t *testing.T) (again time.Duration) {
	again, err := w.reconcileDefaults(t.Context(), client.ObjectKey{Namespace: "ns", Name: "f"})
	must(t, err)
	w.step(time.Second)
	return again
}

func TestHubIsAskedForDefaultsOnceAndNotDuringABackOff(t *testing.T) {
	w, hub := newClaimWorld(t), fakehub.Start(t)
	w.applyWithHub(t, fmt.Sprintf("value: %q", hub.URL))
	expectNoRequest := func(when string) {
		before := hub.Counts().Requests
		if w.fillDefaults(t); hub.Counts().Requests > before {
			t.Errorf("the hub was asked %s", when)
		}
	}
	if again := w.fillDefaults(t); again != firstBackOff {
		t.Errorf("the next try is in %v", again)
	}
	w.wantStatus("f", function.Invalid, "has no repository acme/m")
	expectNoRequest("during the back-off")

	hub.Add("acme/m", fakehub.Files{"m.gguf": fakehub.Text("GGUF")})
	w.controller = newController(w.config)
	w.fillDefaults(t)
	w.wantStatus("f", function.Starting, "0 B of 4 B")
	w.controller = newController(w.config)
	expectNoRequest("by a new leader")
	if tokens := hub.Counts().Tokens; !slices.Equal(tokens, []string{"sesame"}) {
		t.Errorf("the hub got the tokens %q", tokens)
	}
}

func TestTokenForAHubThatCannotBeReadGoesToNoOther(t *testing.T) {
	w, defaultHub := newClaimWorld(t), fakehub.Start(t)
	t.Setenv(function.EnvHubEndpoint, defaultHub.URL)
	w.applyWithHub(t, "valueFrom: {configMapKeyRef: {name: mirror, key: url}}")
	if w.fillDefaults(t); defaultHub.Counts().Tokens != nil {
		t.Error("the default hub got the token")
	}
	w.wantStatus("f", function.Invalid, "HF_ENDPOINT comes from a valueFrom")
}
