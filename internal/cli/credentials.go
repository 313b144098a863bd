package cli

import (
	"context"
	"log/slog"

	"github.com/faas-slice/faas-slice/handlers"
)

// followCredentials keeps the API's credentials up to date with their files, until the context ends. Nothing waits for
// the goroutines, since one may hang in a read of its file.
func followCredentials(ctx context.Context, api handlers.Config, log *slog.Logger) {
	go api.Login.Follow(ctx, log)
	go api.Access.FileKey.Follow(ctx, log)
}
