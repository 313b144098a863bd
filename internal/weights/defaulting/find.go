package defaulting

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/folder"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
)

// foundWeights are the files that a deployment's faas-slice/model stands for.
type foundWeights struct {
	weights.Manifest
	// files is nil where the files cannot be read from here, as on a claim.
	files fs.FS
}

func (d Defaulter) findWeights(ctx context.Context, w *function.Written) (foundWeights, error) {
	var format weights.Format
	if w.Engine != nil {
		format = w.Engine.Format
	}
	switch {
	case w.Source != nil:
		return d.resolve(ctx, w, format)
	case w.Folder == nil:
		return foundWeights{}, nil
	case d.FindModel == nil || w.Folder.Claim != "":
		return unreadWeights(w.Folder, format)
	}
	path, err := d.FindModel(w.Folder)
	if err != nil {
		return foundWeights{}, err
	}
	if path == "" {
		return unreadWeights(w.Folder, format)
	}
	var found foundWeights
	found.Manifest, found.files, err = folder.Resolve(path, format)
	return found, aboutModel(err)
}

// resolve asks the hub which files a source has now.
func (d Defaulter) resolve(ctx context.Context, w *function.Written, format weights.Format) (foundWeights, error) {
	client := hub.Client{Endpoint: hub.Endpoint(w.EnvVars[function.EnvHubEndpoint])}
	if name := function.HubTokenSecretOf(w.FunctionDeployment); name != "" {
		token, err := d.Secret(ctx, function.SecretRef{Name: name, Namespace: w.Namespace})
		if err != nil {
			return foundWeights{}, err
		}
		client.Token = token
	}
	manifest, err := client.Resolve(ctx, *w.Source, format)
	if err != nil {
		return foundWeights{}, aboutModel(err)
	}
	return foundWeights{Manifest: manifest, files: client.FS(ctx, &manifest)}, nil
}

// unreadWeights takes from a folder's path alone what an engine must be told.
func unreadWeights(named *function.Folder, format weights.Format) (found foundWeights, err error) {
	_, found.Main = named.SplitGGUF()
	if format == weights.GGUF && found.Main == "" {
		err = refusal.Invalid("%s: its folder cannot be listed from here; end the path with the GGUF file's name", function.KeyModel)
	}
	return found, err
}

// aboutModel returns an error as a refusal that names the annotation.
func aboutModel(err error) error {
	if err == nil {
		return nil
	}
	status := refusal.Status(err)
	if status == http.StatusInternalServerError {
		status = http.StatusBadRequest
	}
	return refusal.New(status, "%s: %s", function.KeyModel, strings.TrimPrefix(err.Error(), function.KeyModel+": "))
}

// addTo records the files, and names the GGUF files that were passed over.
func (found foundWeights) addTo(defaults *function.Defaults, w *function.Written) {
	if w.Source != nil {
		defaults.Weights = &found.Manifest
	} else {
		for _, file := range found.Files {
			defaults.Files = append(defaults.Files, file.Path)
		}
	}
	if len(found.Others) > 0 {
		defaults.Notes = append(defaults.Notes,
			fmt.Sprintf("it serves %s (for one of %s, add that to %s)", found.Main, weights.ListNames(found.Others), function.KeyModel))
	}
}
