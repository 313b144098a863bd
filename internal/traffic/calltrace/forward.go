package calltrace

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// ForwardedHeader marks a call that an upgraded provider sends on to its successor. Its value has a Pass, and then the name,
// priority and hash of the caller's key, if there is one. Another release reads it, so it may gain words only at its end.
const ForwardedHeader = "X-Faas-Slice-Forwarded"

// Pass is the secret by which the generations of one provider know each other's calls. It is kept only in their memory.
type Pass string

// NewPass returns a pass that nobody can guess.
func NewPass() Pass { return Pass(rand.Text()) }

// Vouch returns the value of ForwardedHeader for a call that has been admitted with a key, or with nil.
func (p Pass) Vouch(key *apikey.Key) string {
	if key == nil {
		return string(p)
	}
	return fmt.Sprintf("%s %s %d %x", p, url.QueryEscape(key.Name), key.Priority, key.Hash[:])
}

// Admit returns a handler that gives a Forwarded trace to each call which has been vouched for with this pass. Any other call's
// ForwardedHeader is only removed.
func (p Pass) Admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if values := r.Header[ForwardedHeader]; len(values) > 0 {
			delete(r.Header, ForwardedHeader)
			if key, vouched := p.read(values[0]); vouched {
				r = r.WithContext(With(r.Context(), &Trace{Key: key, Forwarded: true}))
			}
		}
		next.ServeHTTP(w, r)
	})
}

// read undoes Vouch. The key has no limits and no list of models, since the predecessor has applied those.
func (p Pass) read(value string) (key *apikey.Key, vouched bool) {
	words := strings.Split(value, " ")
	if p == "" || subtle.ConstantTimeCompare([]byte(words[0]), []byte(p)) != 1 {
		return nil, false
	}
	if len(words) < 4 {
		return nil, len(words) == 1
	}
	name, nameErr := url.QueryUnescape(words[1])
	priority, priorityErr := strconv.Atoi(words[2])
	key = &apikey.Key{Spec: apikey.Spec{Name: name, Priority: priority}}
	if nameErr != nil || priorityErr != nil || key.Hash.UnmarshalText([]byte(words[3])) != nil {
		return nil, false
	}
	return key, true
}
