package doctor

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// withClients leaves only these shell scripts on PATH, so that the machine's own engine is never found.
// An engine that runs containers is tested in test/containers.
func withClients(t *testing.T, scripts map[string]string) *Doctor {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	d := onSimulated(t)
	d.Machine.LookPath = exec.LookPath
	d.Driver.NoCheckpoints, d.Driver.Checkpoints, d.Driver.Control = exec.ErrNotFound, nil, nil // No tenant is needed.
	return d
}

const (
	deniedDocker = `[ "$1" = --version ] && exit
echo 'permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock' >&2; exit 1`
	stoppedDocker = `[ "$1" = --version ] && exit
echo 'Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?' >&2; exit 1`
	fullPodman = `case $1 in
--version) echo podman version 4.3.1 ;;
info) echo {} ;;
import) echo 'Error: no space left on device' >&2; exit 125 ;;
esac`
)

func TestAnEngineThatDoesNotAnswerFailsWithItsCure(t *testing.T) {
	for script, pattern := range map[string]string{
		deniedDocker:  `FAIL engine .*permission denied.*\n.*usermod -aG docker`,
		stoppedDocker: `FAIL engine .*Is the docker daemon running.*\n.*systemctl start docker`,
	} {
		expect(t, withClients(t, map[string]string{"docker": script}), pattern, `skip device needs an engine`, `skip spatial needs an engine`)
	}
}

func TestTheEngineIsChosenAsTheProviderChoosesIt(t *testing.T) {
	d := withClients(t, map[string]string{"docker": deniedDocker, "podman": fullPodman})
	expect(t, d, `ok engine \S+/podman answers\n.*warn engine docker is passed over.*permission denied`, `FAIL device .*no space left`)
	d.Containers.Engine = "podman"
	expect(t, d, `ok engine \S+/podman answers\n.* toolkit`)
	d.Containers.Engine = "docker"
	expect(t, d, `FAIL engine .*permission denied`)
	d.Containers.Engine = "nerdctl"
	expect(t, d, `FAIL engine .*nerdctl is not installed`)
	d.Containers.Engine = NoEngine
	expect(t, d, `skip engine --engine is none`, `skip device`)
}

func TestWithNoEngineContainersAreNotProved(t *testing.T) {
	d := withClients(t, nil)
	expect(t, d, `warn engine neither docker nor podman`, `skip device`)
	d.Machine = machine("$KUBERNETES_SERVICE_HOST")
	expect(t, d, `skip engine a pod cannot start a container`, `skip device`)
}
