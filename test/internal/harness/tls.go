package harness

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
)

// StreamClient has no timeout, and trusts the certificates of package testcert.
var StreamClient = &http.Client{Transport: httpClient.Transport}

// DialTLS makes a connection to an https:// URL that has no path.
func DialTLS(url string) (*tls.Conn, error) {
	return tls.Dial("tcp", strings.TrimPrefix(url, "https://"), testcert.ClientConfig())
}

// AwaitCertificate waits until a new connection to such a URL gets the certificate that has a common name.
func AwaitCertificate(t testing.TB, url, name string) {
	t.Helper()
	Eventually(t, func() error {
		conn, err := DialTLS(url)
		if err != nil {
			return err
		}
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
			return fmt.Errorf("the certificate is the %s, and not the %s", got, name)
		}
		return nil
	})
}
