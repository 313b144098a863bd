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

// Copy creates a function from an edit of another.
func (p *Provider) Copy(ctx context.Context, of function.Ref, edit function.Edit) error {
	p.mu.Lock()
	original := p.functions[of]
	p.mu.Unlock()
	if original == nil {
		return of.NotFound()
	}
	f, err := p.edited(original, edit)
	if err != nil {
		return err
	}
	return p.Create(ctx, f)
}

// Amend changes a function's labels and annotations, which is no sign of new code.
func (p *Provider) Amend(_ context.Context, ref function.Ref, edit function.Edit) error {
	return p.edit(ref, func(r *record, old *entry) error {
		f, err := p.edited(old, edit)
		if err != nil {
			return err
		}
		r.replace(f, f.Amended(old.Deployment, old.Desired))
		return fleet.Admit(f, p.config.GPUs)
	})
}

func (p *Provider) edited(e *entry, edit function.Edit) (*function.Function, error) {
	if e.function == nil {
		return nil, refusal.New(http.StatusConflict, "%s", e.invalid)
	}
	return edit.Apply(e.function, p.config.Limits)
}

// StoreSpeeds keeps what a profile has measured with the function.
func (p *Provider) StoreSpeeds(_ context.Context, ref function.Ref, measured v1.FunctionProfileStatus) error {
	return p.edit(ref, func(r *record, old *entry) (err error) {
		r.Profile, err = speed.Merge(r.Profile, measured, old.code)
		return err
	})
}
