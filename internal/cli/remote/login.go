package remote

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/openfaas/faas-provider/auth"
	"sigs.k8s.io/yaml"
)

// loginFile is where faas-cli login keeps its credentials.
func loginFile() string {
	const folder, name = ".openfaas", "config.yml"
	home, _ := os.UserHomeDir() // With none, there is no login either.
	dir, ci := os.Getenv("OPENFAAS_CONFIG"), os.Getenv("CI")
	if below, inHome := strings.CutPrefix(dir, "~/"); inHome {
		return filepath.Join(home, below, name)
	} else if dir != "" {
		return filepath.Join(dir, name)
	} else if ci == "true" || ci == "1" {
		return filepath.Join(folder, name)
	}
	return filepath.Join(home, folder, name)
}

func loginFor(gateway string) (*auth.BasicAuthCredentials, error) {
	var logins struct {
		Auths []struct{ Gateway, Auth, Token string }
	}
	path := loginFile()
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(data, &logins)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading faas-cli's login from %s: %w", path, err)
	}
	for _, login := range logins.Auths {
		pair, _ := base64.StdEncoding.DecodeString(login.Token) // One that is damaged is no login.
		user, password, found := strings.Cut(string(pair), ":")
		if found && login.Auth == "basic" && strings.EqualFold(strings.TrimRight(login.Gateway, "/"), gateway) {
			return &auth.BasicAuthCredentials{User: user, Password: password}, nil
		}
	}
	return nil, fmt.Errorf("there is no login for %s; run faas-cli login, or give the provider's --state-dir", gateway)
}
