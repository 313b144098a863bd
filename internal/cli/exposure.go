package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/crossorigin"
)

// exposureOptions are the flags that open the provider's port to a network and to web pages.
type exposureOptions struct {
	certFile, keyFile string
	originTexts       []string

	// certificate and origins are set by load. Without TLS the certificate is nil.
	certificate *credentials.Certificate
	origins     []crossorigin.Origin
}

func (o *exposureOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.certFile, "tls-cert", "", "PEM file with the certificate chain for --listen; it is read again when it changes")
	flags.StringVar(&o.keyFile, "tls-key", "", "PEM file with the private key of --tls-cert")
	flags.StringSliceVar(&o.originTexts, "cors-origin", nil,
		"origin whose pages may call /v1 and /function, such as https://chat.example.com, or * for any; may be repeated")
}

// load validates the flags, and reads the certificate.
func (o *exposureOptions) load() (err error) {
	o.origins = nil
	for _, text := range o.originTexts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		origin, err := crossorigin.Parse(text)
		if err != nil {
			return fmt.Errorf("--cors-origin: %w", err)
		}
		o.origins = append(o.origins, origin)
	}
	switch {
	case o.certFile == "" && o.keyFile == "":
		return nil
	case o.certFile == "" || o.keyFile == "":
		return errors.New("--tls-cert and --tls-key go together; set both, to the same file if that has the certificate and its key")
	}
	o.certificate, err = credentials.LoadCertificate(o.certFile, o.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert, --tls-key: %w", err)
	}
	return nil
}

func (o *exposureOptions) hasTLS() bool { return o.certificate != nil }

func (o *exposureOptions) scheme() string {
	if o.hasTLS() {
		return "https"
	}
	return "http"
}

// followCertificate keeps the certificate up to date with its files, until the context ends. One that has expired is no error, since
// the provider must be able to start while its renewal is under way.
func (o *exposureOptions) followCertificate(ctx context.Context, log *slog.Logger) {
	if !o.hasTLS() {
		return
	}
	if current, _ := o.certificate.Get(); current.Leaf != nil && time.Now().After(current.Leaf.NotAfter) {
		log.Warn("the TLS certificate has expired, so clients will refuse it; replace its files",
			"file", o.certFile, "expired", current.Leaf.NotAfter)
	}
	go o.certificate.Follow(ctx, log)
}
