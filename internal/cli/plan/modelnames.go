package plan

import (
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// checkModelNames reports the deploys that would be refused because another function has one of their OpenAI model names at
// that point in the order of deploys.
func (p *planner) checkModelNames() {
	owners := map[string]function.ModelName{} // by model name
	previous := map[function.Ref][]function.ModelName{}
	for ref, old := range p.deployed {
		previous[ref] = function.ModelNamesOf(ref, old.Deployment.Annotations, old.Created)
		for _, name := range previous[ref] {
			if owner, taken := owners[name.Model]; !taken || name.Compare(owner) < 0 {
				owners[name.Model] = name
			}
		}
	}
	for _, w := range p.wanted {
		names := function.ModelNamesOf(w.Ref, w.parsed.Deployment.Annotations, time.Time{})
		clash := slices.IndexFunc(names, func(name function.ModelName) bool {
			owner, taken := owners[name.Model]
			return taken && owner.By != w.Ref
		})
		if clash >= 0 {
			p.fail(w.source, names[clash].TakenBy(owners[names[clash].Model].By))
			continue
		}
		for _, name := range previous[w.Ref] {
			if owners[name.Model].By == w.Ref {
				delete(owners, name.Model)
			}
		}
		for _, name := range names {
			owners[name.Model] = name
		}
	}
}
