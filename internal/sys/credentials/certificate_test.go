package credentials

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
)

func TestCertificateChangesOnlyWithItsKey(t *testing.T) {
	files := testcert.Write(t)
	cert, key := testcert.Issue("second")
	synctest.Test(t, func(t *testing.T) {
		live, err := LoadCertificate(files.Cert, files.Key)
		must(t, err)
		go live.Follow(t.Context(), slog.New(slog.DiscardHandler))
		time.Sleep(readEvery / 2)
		_, first := live.Get()
		for _, step := range []struct {
			file string
			data []byte
			want string
		}{
			{files.Authority, nil, "first"},
			{files.Cert, cert, "first"},
			{files.Key, key[:len(key)/2], "first"},
			{files.Key, key, "second"},
			{files.Cert, nil, "second"},
		} {
			testcert.Put(t, step.file, step.data)
			time.Sleep(3 * readEvery)
			current, _ := live.Get()
			if got := current.Leaf.Subject.CommonName; got != step.want || (first.Err() == nil) != (got == "first") {
				t.Errorf("after %d bytes in %s, the certificate is the %s", len(step.data), step.file, got)
			}
		}
	})
}

func TestPairIsReadInItsUsualFormsAndABadOneIsExplained(t *testing.T) {
	cert, key := testcert.Issue("one")
	other, otherKey := testcert.Issue("other")
	both := slices.Concat(key, cert)
	fromWindows := func(text []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	for name, c := range map[string]struct {
		cert, key []byte
		problem   string
	}{
		"one file":        {both, both, ""},
		"a chain":         {slices.Concat(cert, other), key, ""},
		"from Windows":    {fromWindows(cert), fromWindows(key), ""},
		"swapped":         {key, cert, "switched"},
		"another key":     {cert, otherKey, "does not match"},
		"a chain cut off": {slices.Concat(cert, other[:len(other)/2]), key, "cut short"},
		"a passphrase":    {cert, bytes.ReplaceAll(key, []byte("PRIVATE"), []byte("ENCRYPTED PRIVATE"))[:99], "passphrase"},
		"empty":           {nil, key, "name a PEM certificate"},
	} {
		if _, err := parsePair(c.cert, c.key); (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
