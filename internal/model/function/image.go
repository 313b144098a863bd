package function

import (
	"regexp"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// imagePattern matches the acceptable image names. It excludes anything that a container engine would take for a flag.
var imagePattern = regexp.MustCompile(`^[\w\[][\w.:/@+\[\]-]*$`)

// HostImage is the image name with which a function asks to run as a host process, and not in a container.
const HostImage = "host"

// Image gives the image's name.
func (f *Function) Image() string { return strings.TrimSpace(f.Deployment.Image) }

func (f *Function) pinnedByDigest() bool { return strings.Contains(f.Deployment.Image, "@sha256:") }

// TagMayMove reports whether pulling the image again could bring new code. It cannot for an image that is pinned by
// digest, or whose name starts with localhost/, which no registry serves.
func (f *Function) TagMayMove() bool {
	return !f.pinnedByDigest() && !strings.HasPrefix(f.Image(), "localhost/")
}

// OnHost reports whether the function asks to run as a host process. It also accepts "host:latest", since faas-cli adds
// that tag.
func (f *Function) OnHost() bool {
	return strings.TrimSuffix(f.Image(), ":latest") == HostImage
}

func checkImage(image string) error {
	if strings.TrimSpace(image) == "" {
		return refusal.Invalid("image: it is missing; name the function's image, or set %s", KeyEngine)
	}
	if !imagePattern.MatchString(strings.TrimSpace(image)) {
		return refusal.Invalid("image: %.80q is not an image's name; write it like registry.example.com/resnet:1", image)
	}
	return nil
}
