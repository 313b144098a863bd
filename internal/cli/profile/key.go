package profile

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// keyLife is how long a key lasts beyond the time of its loads. It matters only if this command is killed, and it allows for slow
// calls and for a provider whose clock is ahead.
const keyLife = 6 * time.Hour

// needsKey tells whether the provider would refuse the calls for lack of an API key. It asks about a copy that does not exist yet,
// so that the answer cannot be a function's. A wrong key in the user's headers is refused by any provider, and so is not enough:
// a key that is made where none is required would close /v1 for good.
func (r *run) needsKey(ctx context.Context, absent function.Ref) bool {
	path := "/function/" + absent.String()
	return r.provider.AsksForKey(ctx, path, nil) && r.provider.AsksForKey(ctx, path, r.Call.Header)
}

// callWithKey makes a key that may call only one copy, and returns the call with that key. The caller must call revokeKey even
// after an error, because an interrupted request may still make the key.
func (r *run) callWithKey(ctx context.Context, of function.Ref) (Call, error) {
	const mostLoads = 8
	issued, err := r.provider.CreateKey(ctx, apikey.Spec{
		Name: of.Name, Models: []string{of.Name, of.String()},
		Expires: time.Now().Add(keyLife + mostLoads*r.Window).Truncate(time.Second),
	})
	if err != nil {
		return Call{}, fmt.Errorf(`the provider asks for an API key, and none could be made: %w; give one with -H "x-api-key: KEY"`, err)
	}
	call := r.Call
	call.Header = http.Header{}
	maps.Copy(call.Header, r.Call.Header)
	// The provider removes only its own key, so the user's values of this header still reach the function.
	call.Header["X-Api-Key"] = append([]string{issued.Secret}, r.Call.Header["X-Api-Key"]...)
	return call, nil
}

// revokeKey revokes a copy's key. An error is dropped, because the key expires, and may call nothing once the copy is gone.
func (r *run) revokeKey(ctx context.Context, of function.Ref) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = r.provider.RevokeKey(ctx, of.Name)
}
