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
// compares a SHA-256 and syncs the file, and its time runs from the deploy's request until the weights are in their folder.
// The targets are 0.8 times curl's speed, and 50 MiB of memory for the whole provider.
func BenchmarkDownload(b *testing.B) {
	const size, rounds, mostMiB = 1 << 30, 7, 50
	dir := b.TempDir()
	checksum := writeRandomFile(b, filepath.Join(dir, "model.bin"), size)
	// The file server sends from the page cache with sendfile, and so leaves the cores to the client.
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	address, stateDir := server.URL+"/model.bin", b.TempDir()
	p := harness.StartLocal(b, binaries, stateDir)

	curl := func(then ...string) time.Duration {
		target := filepath.Join(dir, "copy")
		began := time.Now()
		harness.Must(b, exec.Command("curl", "--silent", "--fail", "--noproxy", "*", "--output", target, address).Run())
		if len(then) > 0 {
			harness.Must(b, exec.Command(then[0], append(then[1:], target)...).Run())
		}
		took := time.Since(began)
		harness.Must(b, os.Remove(target))
		return took
	}
	provider := func() time.Duration {
		began := time.Now()
		p.MustDeploy(b, p.Function("model", fmt.Sprintf("faas-slice/model=%s#sha256=%x", address, checksum)))
		for found := []string(nil); len(found) == 0; time.Sleep(5 * time.Millisecond) {
			found, _ = filepath.Glob(filepath.Join(stateDir, "weights", "*", "model.bin")) // The pattern is valid.
			if time.Since(began) > harness.Patience {
				b.Fatal(p.Log())
			}
		}
		took := time.Since(began)
		harness.Must(b, p.DeleteFunction(b.Context(), "model", ""))
		harness.Eventually(b, func() error {
			return harness.Contains(p.Do(b, http.MethodDelete, "/system/weights", "").Body, "model.bin")
		})
		return took
	}
	contenders := []func() time.Duration{func() time.Duration { return curl() }, func() time.Duration { return curl("sync") }, provider}
	times := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, download := range contenders {
			syscall.Sync() // No contender waits for the writes of the one before.
			times[i] = append(times[i], download())
		}
	}
	speed := func(contender int) float64 {
		return size / (1 << 20) / slices.Sorted(slices.Values(times[contender]))[rounds/2].Seconds()
	}
	p.Signal(syscall.SIGTERM)
	if p.PeakMiB() >= mostMiB {
		b.Fail()
	}
	printHead([]string{"1 GiB, medians of 7", "curl", "curl, then sync", "faas-slice", "Of curl's", "Peak memory"})
	fmt.Printf("| MiB/s | %.0f | %.0f | %.0f | %s | %.0f MiB (under %d) |\n",
		speed(0), speed(1), speed(2), atLeast(b, speed(2)/speed(0), 0.8), p.PeakMiB(), mostMiB)
	report(b, nil)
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
