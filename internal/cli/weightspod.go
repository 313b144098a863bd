package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

func newFetchWeights() *cobra.Command {
	return &cobra.Command{
		Use:    kubeobject.FetchCommand + " FOLDER MANIFEST",
		Short:  "Fetch a model's weights, in a pod that has a function's cache",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			last, err := fetchWeights(cmd.Context(), store.New(args[0]), args[1], cmd.OutOrStdout())
			if cmd.Context().Err() != nil {
				return err // The pod was told to stop, which says nothing about the weights.
			}
			return leaveFailure(last, err)
		},
	}
}

func newRemoveWeights() *cobra.Command {
	return &cobra.Command{
		Use:    kubeobject.RemoveCommand + " FOLDER ID",
		Short:  "Remove a model's weights, in a pod that has a function's cache",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			return leaveFailure(weights.Download{}, store.New(args[0]).Remove(args[1]))
		},
	}
}

// fetchWeights prints its progress as lines of JSON, and returns the last. It prints nothing if the files are all there.
func fetchWeights(ctx context.Context, to *store.Store, manifestFile string, out io.Writer) (last weights.Download, _ error) {
	var manifest weights.Manifest
	text, err := os.ReadFile(manifestFile)
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil {
		return last, fmt.Errorf("reading the list of files: %w", err)
	}
	if to.Has(&manifest) {
		// An earlier pod may have ended before the files reached the disk. Left like that, they would count as suspect on
		// every other node.
		return last, to.Fetch(ctx, hub.Client{}, &manifest, nil)
	}
	client := hub.Client{Endpoint: manifest.Endpoint, Token: os.Getenv(function.EnvHubToken)}
	err = to.Fetch(ctx, client, &manifest, func(progress weights.Download) {
		if progress != last {
			last = progress
			_ = json.NewEncoder(out).Encode(progress) // The download matters more than the news of it.
		}
	})
	return last, err
}

// leaveFailure makes an error, if there is one, the pod's termination message, and returns it.
func leaveFailure(progress weights.Download, err error) error {
	if err == nil {
		return nil
	}
	report := kubeobject.WeightsReport{Download: progress, WrongChecksum: errors.Is(err, store.ErrChecksum)}
	report.Failure = fmt.Sprintf("%.600s", err) // The kubelet keeps 4 KiB, and JSON may take six bytes for a character.
	text, _ := json.Marshal(report)             // It holds only texts and numbers.
	// The kubelet makes the file. Where it is missing, the error is still printed, and the exit code says that there is one.
	if file, openErr := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0); openErr == nil {
		_, _ = file.Write(text)
		_ = file.Close()
	}
	return err
}

// proxyEnv returns this process's variables that name a proxy, for the pods that fetch weights.
func proxyEnv() map[string]string {
	env := map[string]string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}
