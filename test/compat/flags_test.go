package compat_test

import (
	"cmp"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// These patterns match the lines of a command's help that name a subcommand and a flag. A boolean flag shows no type.
var (
	subcommandLine = regexp.MustCompile(`(?m)^  (\S+) `)
	flagLine       = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  .*?( \(default [^()]*\))?$`)
)

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	harness.Must(t, compareWithList(t, "flags", describeCommand(t)))
}

// describeCommand asks the binary for a command's help, and lists the command, its flags and all of its subcommands.
func describeCommand(t *testing.T, words ...string) []string {
	cmd := exec.CommandContext(t.Context(), binaries.Provider, append(words, "--help")...)
	// The rest of the environment is left out, because some variables set a flag's default.
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	help, err := cmd.Output()
	harness.Must(t, err)

	command := strings.TrimSpace("faas-slice " + strings.Join(words, " "))
	entries := []string{command}
	_, flags, _ := strings.Cut(string(help), "\nFlags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		shorthand, name, valueType, defaultValue := match[1], match[2], cmp.Or(match[3], "bool"), match[4]
		if name == "--help" {
			continue
		}
		entries = append(entries, command+": "+name+" "+valueType+defaultValue)
		if shorthand != "" {
			entries = append(entries, command+": "+name+" is also "+shorthand)
		}
	}
	_, subcommands, _ := strings.Cut(string(help), "\nAvailable Commands:\n")
	subcommands, _, _ = strings.Cut(subcommands, "\n\n")
	for _, match := range subcommandLine.FindAllStringSubmatch(subcommands, -1) {
		// Cobra adds these two commands by itself.
		if name := match[1]; name != "help" && name != "completion" {
			entries = append(entries, describeCommand(t, append(words, name)...)...)
		}
	}
	return entries
}
