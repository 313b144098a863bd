package bench_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// BenchmarkDownload fetches one file from a loopback server with curl and with the provider, in turns. The provider also
// compares a SHA-256, and its time runs from the deploy's request.
// The targets are 0.8 times curl's speed, and under 50 MiB of memory above that of the idle provider.
func BenchmarkDownload(b *testing.B) {
	const size, rounds, mostMiB = 1 << 30, 15, 50
	dir := b.TempDir()
	checksum := writeRandomFile(b, filepath.Join(dir, "model.bin"), size)
	// The file server sends from the page cache with sendfile, and so leaves the cores to the client.
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	address, stateDir := server.URL+"/model.bin", b.TempDir()
	p := harness.StartLocal(b, binaries, stateDir)

	// Each contender's time is taken when the file can be read, and again when it has reached the disk.
	seconds := map[string][]float64{}
	var began time.Time
	begin := func() {
		syscall.Sync() // No contender waits for the writes of the one before.
		began = time.Now()
	}
	lap := func(name string) { seconds[name] = append(seconds[name], time.Since(began).Seconds()) }
	awaitFiles := func(pattern string, count int) {
		for ; time.Since(began) < harness.Patience; time.Sleep(5 * time.Millisecond) {
			if found, _ := filepath.Glob(filepath.Join(stateDir, "weights", pattern)); len(found) == count { // The patterns are valid.
				return
			}
		}
		b.Fatal(p.Log())
	}
	idleMiB, _ := usage(b, p.PID)
	for range rounds {
		target := filepath.Join(dir, "copy")
		begin()
		harness.Must(b, exec.Command("curl", "--silent", "--fail", "--noproxy", "*", "--output", target, address).Run())
		lap("curl")
		harness.Must(b, exec.Command("sync", target).Run())
		lap("curl, synced")
		harness.Must(b, os.Remove(target))

		begin()
		p.MustDeploy(b, p.Function("model", fmt.Sprintf("faas-slice/model=%s#sha256=%x", address, checksum)))
		awaitFiles("*/model.bin", 1)
		lap("ours")
		awaitFiles(".index/*.unsynced", 0)
		lap("ours, synced")
		harness.Must(b, p.DeleteFunction(b.Context(), "model", ""))
		harness.Eventually(b, func() error {
			return harness.Contains(p.Do(b, http.MethodDelete, "/system/weights", "").Body, "model.bin")
		})
	}
	b.Logf("seconds in each round: curl %.2f, faas-slice %.2f", seconds["curl"], seconds["ours"])
	speed := func(name string) float64 {
		return size / (1 << 20) / slices.Sorted(slices.Values(seconds[name]))[rounds/2]
	}
	printHead([]string{fmt.Sprintf("1 GiB in MiB/s, medians of %d", rounds), "curl", "faas-slice", "Of curl's"})
	fmt.Printf("| Until it can be read | %.0f | %.0f | %s |\n", speed("curl"), speed("ours"), atLeast(b, speed("ours")/speed("curl"), 0.8))
	fmt.Printf("| Until it is on the disk | %.0f | %.0f | %.2f |\n",
		speed("curl, synced"), speed("ours, synced"), speed("ours, synced")/speed("curl, synced"))
	p.Signal(syscall.SIGTERM)
	if p.PeakMiB()-idleMiB >= mostMiB {
		b.Fail()
	}
	report(b, map[string]float64{"MiB-idle": idleMiB, "MiB-peak": p.PeakMiB(), "MiB-added": p.PeakMiB() - idleMiB})
}

func writeRandomFile(b *testing.B, path string, size int64) (checksum []byte) {
	file, err := os.Create(path)
	harness.Must(b, err)
	digest := sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, digest), rand.NewChaCha8([32]byte{}), size)
	harness.Must(b, err)
	harness.Must(b, file.Close())
	return digest.Sum(nil)
}
