package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func badGateway(format string, args ...any) error {
	return refusal.New(http.StatusBadGateway, format, args...)
}

// MayPass tells whether an error of this package may be gone at the next try.
func MayPass(err error) bool { return refusal.Status(err) == http.StatusBadGateway }

// unreachable words a failure of the connection to a host. It returns the context's error where the caller gave up.
func unreachable(ctx context.Context, host string, err error) error {
	stalled, hasStalled := errors.AsType[stallError](context.Cause(ctx))
	switch {
	case hasStalled:
		err = stalled
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, errLinkLocal):
		return refusal.Invalid("%s: %v; serve the weights from another address", host, errLinkLocal)
	}
	return badGateway("cannot read from %s: %s; check the address and the network, and set HTTPS_PROXY for faas-slice if it needs a proxy",
		host, describe(err))
}

// describe names a network's error. It passes on only the texts that are known to be safe: others from net/http quote the
// URL with its query, or what the server sent.
func describe(err error) string {
	if stalled, ok := errors.AsType[stallError](err); ok {
		return stalled.Error()
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Error()
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error() + " (SSL_CERT_FILE names the authorities to trust)"
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return "it did not answer in time"
	}
	switch {
	case errors.Is(err, errRedirects):
		return errRedirects.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection early"
	}
	return "it gave no valid HTTP reply"
}

// statusOf leaves out the server's own words for the status.
func statusOf(reply *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", reply.StatusCode, http.StatusText(reply.StatusCode)))
}

func isTemporary(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

const howToGiveToken = "put a token in the secret " + function.HubTokenSecret + ", and list that among the function's secrets"

// subject is what a request to the hub was about. Its revision and its file may be empty.
type subject struct {
	repo, revision, file string
	// isListing is set for the list of files, which is asked for only once the hub has found the revision.
	isListing bool
}

// explain words a reply of the hub that is not a success. The hub gives the cause in X-Error-Code, which mirrors may drop.
func (c Client) explain(reply *http.Response, about subject) error {
	host, code, status := reply.Request.URL.Host, reply.Header.Get("X-Error-Code"), reply.StatusCode
	page := c.endpoint() + "/" + about.repo
	isDenied := status == http.StatusUnauthorized || status == http.StatusForbidden
	isGated := code == "GatedRepo" || isDenied && code == "" && about.file != ""
	hasToken := c.token() != ""
	switch {
	case status == http.StatusTooManyRequests && !hasToken:
		return badGateway("%s answered %s; try again later, or for a higher limit %s", host, statusOf(reply), howToGiveToken)
	case isTemporary(status), !c.isOwn(reply.Request.URL) && about.file != "":
		// A link to the hub's storage expires, and the next try gets a new one.
		return badGateway("%s answered %s; try again later", host, statusOf(reply))
	case isGated && !hasToken:
		return refusal.Invalid("%s is gated, and the function has no token; ask for access at %s, then %s", about.repo, page, howToGiveToken)
	case hasToken && status == http.StatusUnauthorized && code != "RepoNotFound":
		return refusal.Invalid("%s refused the function's token; make a new one at %s/settings/tokens, and put it in the token's secret",
			host, c.endpoint())
	case isGated:
		return refusal.Invalid("%s is gated, and the function's token has no access to it; ask for access at %s, "+
			"and let the token read gated repositories", about.repo, page)
	case about.isListing && status == http.StatusNotFound && code == "":
		return errNoTree
	case code == "RevisionNotFound":
		return refusal.Invalid("%s has no revision %.80q; name one of its branches, tags or commits, or leave the revision out",
			about.repo, cmp.Or(about.revision, mainBranch))
	case status == http.StatusNotFound && about.file != "" && code != "RepoNotFound":
		return refusal.Invalid("%s has no file %s at the commit %.7s; deploy the function again, to pin the present one",
			about.repo, about.file, about.revision)
	case isDenied, status == http.StatusNotFound:
		missing, cure := "repository "+about.repo, "if it is private, "+howToGiveToken
		if code == "" && about.revision != "" {
			missing += fmt.Sprintf(" with the revision %.80q", about.revision)
		}
		if hasToken {
			cure = "if it is private, let the function's token read it"
		}
		return refusal.Invalid("%s has no %s; check the name, and %s", host, missing, cure)
	}
	return badGateway("%s answered %s; check that %s names a hub", host, statusOf(reply), function.EnvHubEndpoint)
}

// explainURL words a reply to a plain URL that is not a success.
func explainURL(reply *http.Response) error {
	host, status := reply.Request.URL.Host, reply.StatusCode
	switch {
	case isTemporary(status):
		return badGateway("%s answered %s; try again later", host, statusOf(reply))
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return refusal.Invalid("%s answered %s; a URL gets no token, so give one that is public or freshly signed, "+
			"or write hf://ORG/REPO/FILE for a file on Hugging Face", host, statusOf(reply))
	}
	return refusal.Invalid("%s answered %s; check the URL", host, statusOf(reply))
}
