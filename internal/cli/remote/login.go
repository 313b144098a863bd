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

	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// maxLoginBytes is far more than the logins in faas-cli's file take.
const maxLoginBytes = 4 << 20

// loginFile returns the path of the file in which "faas-cli login" saves credentials, by faas-cli's own rules.
func loginFile() string {
	const folder, name = ".openfaas", "config.yml"
	home, _ := os.UserHomeDir() // A user without a home directory has no saved login either.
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

// loginFor returns the credentials that "faas-cli login" has saved for the gateway's URL.
func loginFor(gateway string) (*auth.BasicAuthCredentials, error) {
	var logins struct {
		Auths []struct{ Gateway, Auth, Token string }
	}
	path := loginFile()
	data, err := os.ReadFile(path)
	if err == nil {
		err = safeyaml.Check(data, maxLoginBytes)
	}
	if err == nil {
		err = yaml.Unmarshal(data, &logins)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading faas-cli's login from %s: %w", path, err)
	}
	for _, login := range logins.Auths {
		pair, _ := base64.StdEncoding.DecodeString(login.Token) // A damaged token counts as no login.
		user, password, found := strings.Cut(string(pair), ":")
		if found && login.Auth == "basic" && strings.EqualFold(strings.TrimRight(login.Gateway, "/"), gateway) {
			return &auth.BasicAuthCredentials{User: user, Password: password}, nil
		}
	}
	return nil, fmt.Errorf("%w for %s; run faas-cli login, or give the provider's --state-dir", errNoLogin, gateway)
}

var errNoLogin = errors.New("there is no login")

// DefaultStateDir returns the folder that "faas-slice local" uses unless it is given another.
func DefaultStateDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a folder with --state-dir", err)
	}
	return filepath.Join(home, ".local", "state", "faas-slice"), nil
}

// loginIn returns the credentials in a provider's state directory.
func loginIn(stateDir string) (*auth.BasicAuthCredentials, error) {
	credentials, err := (&auth.ReadBasicAuthFromDisk{SecretMountPath: stateDir}).Read()
	if err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	return credentials, nil
}

func defaultLogin() (*auth.BasicAuthCredentials, error) {
	stateDir, err := DefaultStateDir()
	if err != nil {
		return nil, err
	}
	return loginIn(stateDir)
}
