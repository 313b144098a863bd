package function

import (
	"regexp"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// imagePattern keeps out what a container engine would take for a flag.
var imagePattern = regexp.MustCompile(`^[\w\[][\w.:/@+\[\]-]*$`)

// HostImage is the image name that asks for a host process.
const HostImage = "host"

// Image gives the image's name.
func (f *Function) Image() string { return strings.TrimSpace(f.Deployment.Image) }

func (f *Function) pinned() bool { return strings.Contains(f.Deployment.Image, "@sha256:") }

// TagMayMove tells whether a registry may have new code under the image's name. No registry has a name below localhost/.
func (f *Function) TagMayMove() bool {
	return !f.pinned() && !strings.HasPrefix(f.Image(), "localhost/")
}

// OnHost tells whether the function asks to be a host process. faas-cli adds the tag.
func (f *Function) OnHost() bool {
	return strings.TrimSuffix(f.Image(), ":latest") == HostImage
}

func checkImage(image string) error {
	if strings.TrimSpace(image) == "" {
		return refusal.Invalid("image: it is missing; name the function's image")
	}
	if !imagePattern.MatchString(strings.TrimSpace(image)) {
		return refusal.Invalid("image: %.80q is not an image's name; write it like registry.example.com/resnet:1", image)
	}
	return nil
}
