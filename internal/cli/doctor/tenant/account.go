package tenant

import (
	"errors"
	"fmt"
	"os"
)

// Account is the user that a tenant runs as, as the tenant sees it.
type Account struct {
	UID int
	// Lacks says why a model server would die on import under a UID that its image does not know, or is empty.
	Lacks string
}

func readAccount() Account {
	account := Account{UID: os.Geteuid()}
	if err := checkAccount(); err != nil {
		account.Lacks = err.Error()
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
