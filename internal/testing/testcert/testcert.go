// Package testcert issues TLS certificates for tests, from an authority that exists only in the test's process.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// must panics at an error, which none of this package's own inputs can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var authority = sync.OnceValues(func() (*x509.Certificate, *ecdsa.PrivateKey) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := validNow("the tests' authority")
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))), key
})

func validNow(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Issue returns a new certificate for localhost and 127.0.0.1 with a common name, and its key, in PEM.
func Issue(name string) (cert, key []byte) {
	issuer, issuerKey := authority()
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := validNow(name)
	template.DNSNames, template.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	return certificatePEM(must(x509.CreateCertificate(rand.Reader, template, issuer, private.Public(), issuerKey))),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
}

// ClientConfig returns a configuration that trusts only the authority.
func ClientConfig() *tls.Config {
	issuer, _ := authority()
	roots := x509.NewCertPool()
	roots.AddCert(issuer)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// Files are the paths of a certificate, its key, and the authority's certificate.
type Files struct{ Cert, Key, Authority string }

// Write writes a certificate with the common name "first" to a folder of the test's.
func Write(t testing.TB) Files {
	t.Helper()
	dir := t.TempDir()
	f := Files{Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key"), Authority: filepath.Join(dir, "ca.crt")}
	issuer, _ := authority()
	Put(t, f.Authority, certificatePEM(issuer.Raw))
	f.Renew(t, "first")
	return f
}

// Renew replaces the certificate and its key.
func (f Files) Renew(t testing.TB, name string) {
	t.Helper()
	cert, key := Issue(name)
	Put(t, f.Cert, cert)
	Put(t, f.Key, key)
}

// Flags gives the provider's flags for the files.
func (f Files) Flags() []string { return []string{"--tls-cert", f.Cert, "--tls-key", f.Key} }

// Put writes a file.
func Put(t testing.TB, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}
