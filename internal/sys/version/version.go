// Package version names the running build. It imports only the standard library.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime/debug"
)

// The Makefile sets these for a source tree of which Go knows nothing.
var givenRelease, givenCommit string

// Get gives the release and the commit. Neither is ever empty, which faas-cli needs.
func Get() (release, commit string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		release, commit = recorded(info)
	}
	return cmp.Or(givenRelease, release, "dev"), cmp.Or(givenCommit, commit, "unknown")
}

// String is the line that "faas-slice version" prints.
func String() string {
	release, commit := Get()
	return fmt.Sprintf("faas-slice %s (commit %s)", release, commit)
}

// pseudoVersion is how Go's name for an untagged commit ends: its time, and the start of its hash.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})$`)

// recorded gives what Go wrote into the binary. After "go install" of a version, that is the version alone.
func recorded(info *debug.BuildInfo) (release, commit string) {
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
