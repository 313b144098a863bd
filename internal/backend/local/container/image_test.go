package container

import (
	"os"
	"path/filepath"
	"testing"
)

// The containerd store's replies follow moby's daemon/containerd/image_inspect.go, which makes a digest for every tag
// from the ID, and image_identity.go, which lists the repositories that an image was pulled from or pushed to.
func TestOriginIsReadFromEachStore(t *testing.T) {
	const (
		classic    = `"Id": "sha256:c0ff", "RepoTags": ["team/fn:1"], `
		containerd = `"Id": "sha256:d16e", "RepoTags": ["team/fn:1"], "RepoDigests": ["team/fn@sha256:d16e"]`
	)
	for reply, want := range map[string]Origin{
		classic + `"RepoDigests": []`:                      BuiltHere,
		classic + `"RepoDigests": ["team/fn@sha256:d16e"]`: FromRegistry,
		containerd: Unrecorded,
		containerd + `, "Identity": {"Build": [{"Ref": "k1"}]}`:                                                BuiltHere,
		containerd + `, "Identity": {"Build": [{"Ref": "k1"}], "Pull": [{"Repository": "docker.io/team/fn"}]}`: FromRegistry,
		`"Id": "c0ff", "RepoTags": ["localhost/team/fn:1"], "RepoDigests": ["localhost/team/fn@sha256:d16e"]`:  BuiltHere,
		// Our own tag does not make a pulled image pass for a build.
		`"Id": "c0ff", "RepoTags": ["docker.io/team/fn:1", "localhost/faas-slice-1/team/fn:1"], "RepoDigests": ["docker.io/team/fn@sha256:d16e"]`: FromRegistry,
	} {
		image := parseImage([]byte("[{" + reply + "}]"))
		if got := image.Origin("team/fn:1"); image.ID == "" || got != want {
			t.Errorf("%s gives the origin %d, and not %d", reply, got, want)
		}
	}
}

func TestOnlyARegistrysAnswerShowsThatItLacksAnImage(t *testing.T) {
	for message, want := range map[string]bool{
		"": false,
		"open /etc/docker/certs.d: permission denied":          false,
		"no such manifest: example.com:5000/fn@sha256:d16e":    true,
		"denied: requested access to the resource is denied":   true,
		"dial tcp 192.0.2.9:5000: connect: connection refused": false,
	} {
		client := filepath.Join(t.TempDir(), "docker")
		script := "#!/bin/sh\n[ \"$*\" = 'manifest inspect example.com:5000/fn@sha256:d16e' ] || exit 2\n[ -z '" + message + "' ] || { echo '" + message + "' >&2; exit 1; }\n"
		if err := os.WriteFile(client, []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"example.com:5000/fn", "example.com:5000/fn:1"} {
			if got := (&Engine{Program: client}).RegistryLacks(t.Context(), name, Image{ID: "d16e"}); got != want {
				t.Errorf("%q for %s gives %t", message, name, got)
			}
		}
	}
}
