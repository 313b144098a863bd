// Package weights has the nouns for a model's weights: where they come from, which files they are, how far their download
// has got, and how much GPU memory they need. It does no I/O. The packages below internal/weights do that.
package weights

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Source is a place from which weights are fetched: a repository on Hugging Face, or one file at a URL.
type Source struct {
	// Repo is ORG/REPO. It is empty for a URL.
	Repo string
	// Revision is a branch, a tag or a commit of Repo. It is empty for the main branch.
	Revision string
	// File, where set, is the file or the folder of Repo that was asked for.
	File string

	// URL is the address of a single file, without its fragment.
	URL string
	// SHA256, where set, is the checksum that the URL's fragment gives, in lower-case hexadecimal.
	SHA256 string
}

// IsRemote tells whether text is meant as a Source, and not as a path.
func IsRemote(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "://")
	return found && (scheme == "hf" || scheme == "http" || scheme == "https")
}

var (
	hubName = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?(?:/(.*))?$`)
	// quantisationTag matches the :Q4_K_M with which llama.cpp and Ollama choose among a repository's files.
	quantisationTag = regexp.MustCompile(`^([^/]+/[^/:]+):([\w.-]+)$`)
	checksum        = regexp.MustCompile(`^(?i)sha256=[0-9a-f]{64}$`)
)

// ParseSource reads hf://ORG/REPO[@REVISION][/FILE], or an http(s) URL that may end in #sha256=CHECKSUM.
func ParseSource(text string) (Source, error) {
	text = strings.TrimSpace(text)
	if scheme, name, _ := strings.Cut(text, "://"); strings.EqualFold(scheme, "hf") {
		return parseHubName(name)
	}
	address, err := url.Parse(text)
	switch {
	case err != nil || !IsRemote(text) || address.Hostname() == "":
		return Source{}, errors.New("it is not a URL; write it like https://example.com/model.gguf, or hf://ORG/REPO")
	case address.User != nil:
		return Source{}, errors.New("its URL has a user name or a password, which all who list the function would see; remove that")
	case address.Fragment != "" && !checksum.MatchString(address.Fragment):
		return Source{}, errors.New("what follows # is not a checksum; write #sha256= and 64 hexadecimal digits")
	}
	sum := strings.TrimPrefix(strings.ToLower(address.Fragment), "sha256=")
	address.Fragment, address.RawFragment = "", ""
	return Source{URL: address.String(), SHA256: sum}, nil
}

// PlainHubName writes ORG/REPO:TAG as ORG/REPO/TAG, and drops a slash at the end.
func PlainHubName(name string) string {
	return quantisationTag.ReplaceAllString(strings.TrimRight(name, "/"), "$1/$2")
}

func parseHubName(name string) (Source, error) {
	match := hubName.FindStringSubmatch(PlainHubName(name))
	if match == nil {
		return Source{}, fmt.Errorf("%.200q is not a repository's name; write hf://ORG/REPO, or hf://ORG/REPO@REVISION/FILE", name)
	}
	// A revision with a slash, such as refs/pr/1, is written with %2F.
	revision, err := url.PathUnescape(match[2])
	if err != nil {
		return Source{}, fmt.Errorf("%.80q is not a revision; write a branch, a tag or a commit", match[2])
	}
	if match[3] != "" && !IsLocalPath(match[3]) {
		return Source{}, fmt.Errorf("%.200q is not a file of a repository; write its path without .. or //", match[3])
	}
	return Source{Repo: match[1], Revision: revision, File: match[3]}, nil
}
