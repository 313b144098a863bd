// Package version reports the release and the commit of the running binary.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime/debug"
)

// The Makefile sets givenRelease and givenCommit at link time, for a source tree in which Go finds no version.
var givenRelease, givenCommit string

// Get returns the binary's release and commit. Neither is ever empty, because faas-cli requires both.
func Get() (release, commit string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		release, commit = fromBuildInfo(info)
	}
	return cmp.Or(givenRelease, release, "dev"), cmp.Or(givenCommit, commit, "unknown")
}

// String returns the line that "faas-slice version" prints.
func String() string {
	release, commit := Get()
	return fmt.Sprintf("faas-slice %s (commit %s)", release, commit)
}

// pseudoVersion matches the end of the version that Go gives an untagged commit, and captures the short commit hash.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})$`)

// fromBuildInfo returns the release and the commit that Go recorded in the binary. A binary from "go install
// module@version" has only the version, so its commit is known only if that is a pseudo-version.
func fromBuildInfo(info *debug.BuildInfo) (release, commit string) {
	if info.Main.Version != "(devel)" {
		release = info.Main.Version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return release, setting.Value
		}
	}
	if match := pseudoVersion.FindStringSubmatch(release); match != nil {
		commit = match[1]
	}
	return release, commit
}
