package lines_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// The padding moves the text across the place at which a long line is cut into pieces.
func FuzzNoSecretSurvivesAndNothingElseIsLost(f *testing.F) {
	f.Add("token=hunter2 and more", "hunter2", uint8(8))
	f.Add("a\r\nb \"x\\y\"", `"x\y"`, uint8(2))
	f.Fuzz(func(t *testing.T, text, secret string, beforeCut uint8) {
		read := func(output string, secrets ...string) string {
			var all strings.Builder
			sink := lines.Sink{Secrets: secrets, OnLine: func(line string) { all.WriteString(line) }}
			if err := sink.Read(strings.NewReader(output)); err != nil {
				t.Fatal(err)
			}
			return all.String()
		}
		padded := strings.Repeat(".", 4096-int(beforeCut)) + text
		noLineEnds := strings.NewReplacer("\r", "", "\n", "")
		if got := read(padded); noLineEnds.Replace(got) != noLineEnds.Replace(padded) {
			t.Fatalf("with no secrets, it ends in %q", got[3800:])
		}
		// The mark that replaces a secret must not be mistaken for the secret.
		secret = strings.TrimSpace(secret)
		if len(secret) < 4 || strings.ContainsAny(secret, "[]\n") || strings.Contains("secret", secret) {
			return
		}
		if got := read(noLineEnds.Replace(padded)+secret+"!", secret); strings.Contains(got, secret) {
			t.Fatalf("the secret is in %q", got[max(len(got)-300, 0):])
		}
	})
}
