package stackfile

import (
	"errors"
	"regexp"

	"github.com/drone/envsubst"
)

// maxSubstitutionDepth is how many ${…} may be inside each other.
const maxSubstitutionDepth = 100

var errNestedSubstitution = errors.New(
	"a ${…} is nested too deeply, or has one ${VAR//old/new} inside another; set a variable to the inner value")

// substitutionBracket matches the start of a ${…}, with the // of one that replaces all matches, or its end.
var substitutionBracket = regexp.MustCompile(`\$\{(?:[\pL\pN_]*//)?|\}`)

// substitute fills in ${VAR} from the environment. It refuses nested replacements, each of which multiplies the text.
func substitute(text string) (string, error) {
	// replacingAt is the depth of the open ${VAR//old/new}, or 0.
	depth, replacingAt := 0, 0
	for _, bracket := range substitutionBracket.FindAllString(text, -1) {
		if bracket == "}" {
			if depth == replacingAt {
				replacingAt = 0
			}
			depth = max(depth-1, 0)
			continue
		}
		depth++
		replaces := bracket != "${"
		if depth > maxSubstitutionDepth || replaces && replacingAt > 0 {
			return "", errNestedSubstitution
		}
		if replaces {
			replacingAt = depth
		}
	}
	return envsubst.EvalEnv(text)
}
