//go:build dist

package dist_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestLicenceCheckRefusesCopyleftAndNoLicence(t *testing.T) {
	program, libraries := t.TempDir(), t.TempDir()
	mod, source := "module example.com/program\ngo 1.26\n", "package main\n"
	for name, licence := range map[string]string{
		"permissive": read(t, checkout, "LICENSE"), "copyleft": read(t, "/usr/share/common-licenses/MPL-2.0"), "unlicensed": "",
	} {
		path, dir := "example.com/"+name, filepath.Join(libraries, name)
		write(t, filepath.Join(dir, "go.mod"), "module "+path+"\ngo 1.26\n", 0o644)
		write(t, filepath.Join(dir, "library.go"), "package "+name+"\n", 0o644)
		if licence != "" {
			write(t, filepath.Join(dir, "LICENSE"), licence, 0o644)
		}
		mod += "require " + path + " v1.0.0\nreplace " + path + " => " + dir + "\n"
		source += `import _ "` + path + "\"\n"
	}
	write(t, filepath.Join(program, "go.mod"), mod, 0o644)
	write(t, filepath.Join(program, "main.go"), source+"func main() {}\n", 0o644)

	script, err := filepath.Abs(filepath.Join(checkout, "scripts/licences"))
	harness.Must(t, err)
	output, err := command(t, program, script, "check").CombinedOutput()
	if err == nil || strings.Contains(string(output), "example.com/permissive") {
		t.Fatalf("the check ended with %v:\n%s", err, output)
	}
	harness.Must(t, harness.Contains(string(output), "'MPL-2.0' found for library 'example.com/copyleft'", "example.com/unlicensed"))
}
