package downloads

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

func TestAttemptTriesEachFunctionAndReportsAWrongChecksumFirst(t *testing.T) {
	h := fakehub.Start(t)
	h.Add("acme/m", fakehub.Files{"m.gguf": fakehub.Text("GGUF")})
	manifest, err := hub.Client{Endpoint: h.URL}.Resolve(t.Context(), weights.Source{Repo: "acme/m"}, "")
	if err != nil {
		t.Fatal(err)
	}
	m := New(Config{
		Store: store.New(t.TempDir()), Changed: func() {}, Log: slog.New(slog.DiscardHandler),
		Token: func(f *function.Function) (string, error) {
			if f.Name != "b" {
				return "", errors.New("its secret is missing")
			}
			return "", nil
		},
	})
	var versions []*function.Function
	for _, name := range []string{"a", "b", "c"} {
		f := &function.Function{Ref: function.Ref{Name: name}}
		f.Server.Weights = &manifest
		versions = append(versions, f)
	}
	m.Need(versions)

	h.SetFaults(fakehub.Faults{Corrupt: true})
	if err := m.attempt(t.Context(), m.needed[manifest.ID()]); !errors.Is(err, store.ErrChecksum) {
		t.Errorf("with wrong bytes it gave %v", err)
	}
	h.SetFaults(fakehub.Faults{})
	if err := m.attempt(t.Context(), m.needed[manifest.ID()]); err != nil || len(m.Need(versions)) > 0 {
		t.Errorf("with the right bytes it gave %v", err)
	}
}
