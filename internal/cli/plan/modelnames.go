package plan

import "github.com/faas-slice/faas-slice/internal/model/function"

// checkModelNames reports the deploys that would be refused because another function has their OpenAI model name at
// that point in the order of deploys.
func (p *planner) checkModelNames() {
	owners := map[string]function.ModelName{} // by model name
	previousName := map[function.Ref]string{}
	for ref, old := range p.deployed {
		name := function.ModelNameOf(ref, old.Deployment.Annotations, old.Created)
		if owner, taken := owners[name.Model]; name.Model != "" && (!taken || name.Compare(owner) < 0) {
			owners[name.Model] = name
			previousName[ref] = name.Model
		}
	}
	for _, w := range p.wanted {
		model := w.parsed.OpenAIModel
		if owner, taken := owners[model]; taken && owner.By != w.Ref {
			p.fail(w.source, owner.Taken())
			continue
		}
		if owners[previousName[w.Ref]].By == w.Ref {
			delete(owners, previousName[w.Ref])
		}
		if model != "" {
			owners[model] = function.ModelName{Model: model, By: w.Ref}
		}
	}
}
