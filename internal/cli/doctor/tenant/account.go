package tenant

import (
	"errors"
	"fmt"
	"os"
)

// Account describes the user that a tenant runs as, seen from inside the tenant's process.
type Account struct {
	UID int
	// Problem says what the user lacks (a name or a writable home), or is empty. Python model servers crash on import
	// without them, which happens under a UID that the image does not know.
	Problem string
}

func readAccount() Account {
	account := Account{UID: os.Geteuid()}
	if err := checkAccount(); err != nil {
		account.Problem = err.Error()
	}
	return account
}

func checkAccount() error {
	if os.Getenv("USER") == "" {
		return errors.New("USER is not set")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(home, "doctor-")
	if err != nil {
		return fmt.Errorf("HOME cannot be written: %w", err)
	}
	return os.Remove(dir)
}
