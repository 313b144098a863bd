package peers

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
	"time"
)

// passwordOverlap is how long providers still use a password among themselves once it has been replaced. Each kubelet
// updates a mounted Secret in its own time, which takes about a minute.
const passwordOverlap = 5 * time.Minute

// passwords are the passwords that a provider shows to the others, and accepts from them.
type passwords struct {
	mu sync.Mutex // guards all below
	// latest is empty until the first call of update.
	latest   string
	replaced []replacedPassword
}

type replacedPassword struct {
	password string
	expires  time.Time
}

// update notes the current password, and returns all that are in use, the oldest first.
func (p *passwords) update(current string) (inUse []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.latest != current && p.latest != "" {
		p.replaced = append(p.replaced, replacedPassword{password: p.latest, expires: now.Add(passwordOverlap)})
	}
	p.latest = current
	p.replaced = slices.DeleteFunc(p.replaced, func(old replacedPassword) bool { return now.After(old.expires) })
	for _, old := range p.replaced {
		inUse = append(inUse, old.password)
	}
	return append(inUse, current)
}

// passwordsInUse returns the current password, after those that it has lately replaced.
func (g *Group) passwordsInUse() []string {
	login, _ := g.Login.Get()
	return g.passwords.update(login.Password)
}

// tokens returns the Authorization headers for requests to the named provider, one for each password in use. The oldest
// is first, because a provider of a release that cannot change its password reads only the first. Each provider has its
// own tokens, so that whoever takes over a dead provider's address learns nothing that another provider accepts.
func (g *Group) tokens(name string) (tokens []string) {
	for _, password := range g.passwordsInUse() {
		mac := hmac.New(sha256.New, []byte(password))
		mac.Write([]byte("faas-slice peer " + name))
		tokens = append(tokens, "Bearer "+hex.EncodeToString(mac.Sum(nil)))
	}
	return tokens
}

// accepts tells whether any of a request's Authorization headers is a token of this provider.
func (g *Group) accepts(sent []string) bool {
	return slices.ContainsFunc(g.tokens(g.Self), func(token string) bool {
		return slices.ContainsFunc(sent, func(header string) bool { return hmac.Equal([]byte(header), []byte(token)) })
	})
}
