package refusal

import (
	"errors"
	"fmt"
)

// Public makes a refusal that a caller without the password may read. Its arguments must be names, numbers and the
// provider's own words: never a path on the machine, a replica's output, or another program's error.
func Public(status int, format string, args ...any) error {
	return &Error{Status: status, text: fmt.Sprintf(format, args...), public: true}
}

// PublicPart returns the refusal in err that was made with Public, without any text that was wrapped around it. It returns
// nil for every other error, so an error is private unless its author has decided otherwise.
func PublicPart(err error) error {
	if refused, ok := errors.AsType[*Error](err); ok && refused.public {
		return refused
	}
	return nil
}
