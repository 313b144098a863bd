package access

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/urlpath"
)

// keyHeaders are where the clients of OpenAI, Anthropic and Azure send a key. If several have a valid key, the first counts.
var keyHeaders = [...]string{"Authorization", "X-Api-Key", "Api-Key"}

var (
	errKeyMissing = refusal.New(http.StatusUnauthorized,
		`the API key is missing; send it in the header "Authorization: Bearer KEY" or "x-api-key: KEY"`)
	errKeyWrong = refusal.New(http.StatusUnauthorized,
		`the API key is wrong or has been revoked; send one that "faas-slice key create" has printed, or that of --openai-key-file`)
	errKeyInURL = refusal.New(http.StatusUnauthorized,
		`the API key is in the URL, where a function or a log would get it; send it in the header "Authorization: Bearer KEY"`)
)

// sentKeys is what a request has in the way of keys.
type sentKeys struct {
	valid *apikey.Key
	// expired is a known key that has expired.
	expired *apikey.Key
	// revoked says that a secret looks like ours, but is not known.
	revoked bool
	// foreign says that there is a credential that is not ours, and may be meant for the function.
	foreign bool
}

// identify returns a request's key, and takes all keys of ours out of its headers. Where no key is required, a request with
// none passes, but a request with a bad key of ours does not. An expired key is returned along with its refusal.
func (c *Control) identify(r *http.Request, required bool) (*apikey.Key, error) {
	sent := c.takeKeys(r.Header)
	switch {
	case apikey.ContainsSecret(urlpath.UnescapeFully(r.RequestURI)):
		return nil, errKeyInURL
	case sent.valid != nil:
		return sent.valid, nil
	case sent.expired != nil:
		return sent.expired, refusal.New(http.StatusUnauthorized, "the API key %s expired at %s; ask for a new one",
			sent.expired.Name, sent.expired.Expires.UTC().Format(time.RFC3339))
	case sent.revoked, sent.foreign && required:
		return nil, errKeyWrong
	case required:
		return nil, errKeyMissing
	}
	return nil, nil
}

// takeKeys removes every value that has a key of ours from the headers, and leaves other credentials as they are.
func (c *Control) takeKeys(header http.Header) (sent sentKeys) {
	for _, name := range keyHeaders {
		removeValues(header, name, func(value string) bool {
			secret, user := credentialsIn(name, value)
			inSecret, inUser := c.judge(secret, &sent), c.judge(user, &sent)
			return inSecret || inUser
		})
	}
	// A key has no effect in any other header, but must not reach the function there either.
	for name, values := range header {
		if slices.ContainsFunc(values, apikey.ContainsSecret) {
			removeValues(header, name, apikey.ContainsSecret)
		}
	}
	return sent
}

// judge adds one credential to what has been sent, and reports whether the credential is ours.
func (c *Control) judge(secret string, sent *sentKeys) (ours bool) {
	if secret == "" {
		return false
	}
	hash := apikey.HashOf(secret)
	key := c.Keys.find(hash)
	if c.FileKey.has(hash) {
		key = keyOfFile
	}
	switch {
	case key == nil && !apikey.LooksLikeSecret(secret):
		sent.foreign = true
		return false
	case key == nil:
		sent.revoked = true
	case key.ExpiredAt(time.Now()):
		sent.expired = key
	case sent.valid == nil:
		sent.valid = key
	}
	return true
}

// credentialsIn returns the secret in a header's value: a bearer token, the password of basic authentication, or all of it. It also
// returns the user name of basic authentication, where "curl -u KEY:" puts a key.
func credentialsIn(name, value string) (secret, user string) {
	if name != "Authorization" {
		return value, ""
	}
	switch scheme, token, _ := strings.Cut(value, " "); {
	case strings.EqualFold(scheme, "Bearer"):
		return strings.TrimSpace(token), ""
	case strings.EqualFold(scheme, "Basic"):
		user, secret, _ = (&http.Request{Header: http.Header{name: {value}}}).BasicAuth()
		return secret, user
	}
	return value, ""
}

func removeValues(header http.Header, name string, unwanted func(value string) bool) {
	values, present := header[name]
	if !present {
		return
	}
	header[name] = slices.DeleteFunc(values, unwanted)
	if len(header[name]) == 0 {
		delete(header, name)
	}
}
