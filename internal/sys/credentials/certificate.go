package credentials

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
)

// Certificate is a server's certificate chain with its private key. The two change together.
type Certificate = Live[*tls.Certificate]

// LoadCertificate reads a certificate chain and its key from PEM files, which may be one file. While only one of the two has
// been replaced they do not match, so the last pair stays in use.
func LoadCertificate(certFile, keyFile string) (*Certificate, error) {
	var (
		last              *tls.Certificate
		lastCert, lastKey []byte
	)
	return Load("the TLS certificate", func() (*tls.Certificate, error) {
		cert, err := os.ReadFile(certFile)
		if err != nil {
			return nil, err
		}
		key, err := os.ReadFile(keyFile)
		if err != nil {
			return nil, err
		}
		// Live compares pointers, so files that have not changed must give the same one.
		if last != nil && bytes.Equal(cert, lastCert) && bytes.Equal(key, lastKey) {
			return last, nil
		}
		pair, err := parsePair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
		}
		last, lastCert, lastKey = pair, cert, key
		return pair, nil
	})
}

// parsePair parses a chain and its key. Its error never quotes the key.
func parsePair(cert, key []byte) (*tls.Certificate, error) {
	const byteOrderMark, certificateBegins = "\ufeff", "-----BEGIN CERTIFICATE-----"
	cert, key = bytes.TrimPrefix(cert, []byte(byteOrderMark)), bytes.TrimPrefix(key, []byte(byteOrderMark))
	pair, err := tls.X509KeyPair(cert, key)
	switch {
	case err != nil && (bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte("4,ENCRYPTED"))):
		return nil, errors.New(`the key has a passphrase; write it without one, as "openssl pkey -in OLD -out NEW" does`)
	case err != nil:
		return nil, fmt.Errorf("%w; name a PEM certificate, with the server's own first in its chain, and that one's PEM key", err)
	case len(pair.Certificate) != bytes.Count(cert, []byte(certificateBegins)):
		// Go skips a block that it cannot read, and clients would then fail on the incomplete chain.
		return nil, errors.New("a certificate of the chain is cut short or damaged; write the file again")
	}
	return &pair, nil
}
