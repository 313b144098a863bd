package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
)

// remoteOptions are the flags of the commands that talk to a provider.
type remoteOptions struct {
	gateway, stateDir string
	json, tlsNoVerify bool
}

func (o *remoteOptions) addFlags(flags *pflag.FlagSet) {
	o.addAddressFlags(flags)
	flags.BoolVar(&o.json, "json", false, "print JSON, for scripts")
}

// addAddressFlags leaves out --json, for a command that prints no report.
func (o *remoteOptions) addAddressFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&o.gateway, "gateway", "g", "",
		"the provider's address (default $OPENFAAS_URL, or http://"+localAddress+")")
	flags.StringVar(&o.stateDir, "state-dir", "",
		"take the password from this folder of \"faas-slice local\" (default: faas-cli's login, or else the default folder)")
	flags.BoolVar(&o.tlsNoVerify, "tls-no-verify", false, "accept any certificate from an https:// address")
}

func (o *remoteOptions) address() string {
	return cmp.Or(o.gateway, os.Getenv("OPENFAAS_URL"), localAddress)
}

func (o *remoteOptions) connect() (*remote.Client, error) {
	client, err := remote.Connect(o.address(), o.stateDir)
	if err == nil && o.tlsNoVerify {
		client.AcceptAnyCertificate()
	}
	return client, err
}

// print writes a report as text, or as JSON if --json is set.
func (o *remoteOptions) print(w io.Writer, report interface{ Write(io.Writer) error }) error {
	if !o.json {
		return report.Write(w)
	}
	return printJSON(w, report)
}

// printJSON writes report as indented JSON, with every character escaped that could control a terminal.
func printJSON(w io.Writer, report any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return err
	}
	_, err := io.WriteString(w, unescapedControls.ReplaceAllStringFunc(text.String(), func(control string) string {
		return fmt.Sprintf(`\u%04x`, []rune(control)[0])
	}))
	return err
}

// unescapedControls matches the control and text-direction characters that encoding/json does not escape, but that a
// terminal acts on.
var unescapedControls = regexp.MustCompile(`[\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]`)
