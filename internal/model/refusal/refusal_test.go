package refusal_test

import (
	"net/http/httptest"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func TestAnswerKeepsItsLinesAndSteersNoTerminal(t *testing.T) {
	w := httptest.NewRecorder()
	refusal.Write(w, refusal.Invalid("stat /no/\x1b[31m\a\rx\nnext"))
	if got, want := w.Body.String(), "stat /no/\ufffd[31m\ufffd x\nnext\n"; got != want {
		t.Errorf("it is %q, and not %q", got, want)
	}
}
