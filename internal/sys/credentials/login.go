package credentials

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/openfaas/faas-provider/auth"
)

// These are the names of the login's files, as OpenFaaS has them.
const (
	UserFile     = "basic-auth-user"
	PasswordFile = "basic-auth-password"
)

// Login is the user name and the password of /system. The two change together.
type Login = Live[auth.BasicAuthCredentials]

// LoadLogin reads the login from its two files in a directory.
func LoadLogin(dir string) (*Login, error) {
	return Load("the login", func() (auth.BasicAuthCredentials, error) {
		user, userErr := readValue(filepath.Join(dir, UserFile))
		password, passwordErr := readValue(filepath.Join(dir, PasswordFile))
		return auth.BasicAuthCredentials{User: user, Password: password}, errors.Join(userErr, passwordErr)
	})
}

// readValue reads a file without the white space around its text. Its error never quotes the text.
func readValue(path string) (string, error) {
	data, err := os.ReadFile(path)
	value := strings.TrimSpace(string(data))
	switch {
	case err != nil:
		return "", err
	case value == "":
		return "", fmt.Errorf("%s is empty; put a value in it", path)
	case strings.ContainsRune(value, 0):
		// Some file systems fill a file with zeros where a write was cut short.
		return "", fmt.Errorf("%s has a zero byte, as a damaged file does; write it again", path)
	}
	return value, nil
}
