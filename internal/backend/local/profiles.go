package local

import (
	"context"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Copy creates a new function by applying an edit to an existing one. Profiling uses it for its temporary copies.
func (p *Provider) Copy(ctx context.Context, of function.Ref, edit function.Edit) error {
	p.mu.Lock()
	original := p.functions[of]
	p.mu.Unlock()
	if original == nil {
		return of.NotFound()
	}
	f, err := p.applyEdit(original, edit)
	if err != nil {
		return err
	}
	return p.Create(ctx, f)
}

// Amend changes a function's labels and annotations. Unlike a deploy, it does not assume that the image has new code.
func (p *Provider) Amend(_ context.Context, ref function.Ref, edit function.Edit) error {
	return p.edit(ref, func(r *record, old *entry) error {
		f, err := p.applyEdit(old, edit)
		if err != nil {
			return err
		}
		r.replace(f, f.DesiredAfterEdit(old.Deployment, old.Desired))
		return fleet.Admit(f, p.config.GPUs)
	})
}

func (p *Provider) applyEdit(e *entry, edit function.Edit) (*function.Function, error) {
	if e.function == nil {
		return nil, refusal.New(http.StatusConflict, "%s", e.invalid)
	}
	return edit.Apply(e.function, p.config.Limits)
}

// StoreSpeeds adds a profile's measurements to the function's record.
func (p *Provider) StoreSpeeds(_ context.Context, ref function.Ref, measured v1.FunctionProfileStatus) error {
	return p.edit(ref, func(r *record, old *entry) (err error) {
		r.Profile, err = speed.Merge(r.Profile, measured, old.code)
		return err
	})
}
