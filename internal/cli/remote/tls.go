package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// AcceptAnyCertificate turns off the check of the provider's certificate.
func (c *Client) AcceptAnyCertificate() {
	c.TLS = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // The user has asked for it.
	c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS}
}

// HTTPClient returns a client that reaches the provider as Do does, but adds no password.
func (c *Client) HTTPClient() *http.Client { return &http.Client{Transport: c.transport} }

// explainNoAnswer says what to do about a request that got no reply.
func (c *Client) explainNoAnswer(err error) error {
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not accepted (%.300s); use a name that it has, "+
			"name its issuer's certificate in SSL_CERT_FILE, or add --tls-no-verify", c.URL, plain.Text(refused.Err.Error()))
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s answers without TLS; write http:// in place of https://, or start the provider with --tls-cert", c.URL)
	}
	return fmt.Errorf("no provider answers at %s (%w); \"faas-slice local\" starts one, and --gateway or OPENFAAS_URL names another",
		c.URL, rootCause(err))
}
