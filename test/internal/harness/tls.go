package harness

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
)

// StreamClient has no timeout, and trusts the certificates of package testcert.
var StreamClient = &http.Client{Transport: httpClient.Transport}

// Dial makes a connection to the provider, with TLS if its URL says so.
func (p *Provider) Dial() (net.Conn, error) {
	if address, hasTLS := strings.CutPrefix(p.URL, "https://"); hasTLS {
		return tls.Dial("tcp", address, testcert.ClientConfig())
	}
	return net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
}

// AwaitCertificate waits until a new connection gets the certificate that has a common name.
func (p *Provider) AwaitCertificate(t testing.TB, name string) {
	t.Helper()
	Eventually(t, func() error {
		conn, err := p.Dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		if got := conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
			return fmt.Errorf("the certificate is the %s, and not the %s", got, name)
		}
		return nil
	})
}
