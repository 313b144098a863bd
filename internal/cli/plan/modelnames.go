package plan

import "github.com/faas-slice/faas-slice/internal/model/function"

// checkModelNames reports the deploys that would be refused because another function holds their model's name by then.
func (p *planner) checkModelNames() {
	holders, had := map[string]function.ModelName{}, map[function.Ref]string{}
	for ref, old := range p.deployed {
		name := function.ModelNameOf(ref, old.Deployment.Annotations, old.Created)
		if holder, held := holders[name.Model]; name.Model != "" && (!held || name.Compare(holder) < 0) {
			holders[name.Model], had[ref] = name, name.Model
		}
	}
	for _, w := range p.wanted {
		model := w.parsed.OpenAIModel
		if holder, held := holders[model]; held && holder.By != w.Ref {
			p.fail(w.source, holder.Taken())
			continue
		}
		if holders[had[w.Ref]].By == w.Ref {
			delete(holders, had[w.Ref])
		}
		if model != "" {
			holders[model] = function.ModelName{Model: model, By: w.Ref}
		}
	}
}
