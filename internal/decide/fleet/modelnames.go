package fleet

import (
	"fmt"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// noteLostNames tells each function whose model's name an older one holds. One at zero is told too, as no call by that name wakes it.
func (p *Plan) noteLostNames(functions []Function) {
	holders := map[string]function.ModelName{}
	for i := range functions {
		if name := functions[i].ModelName; name.Model != "" {
			if holder, held := holders[name.Model]; !held || name.Compare(holder) < 0 {
				holders[name.Model] = name
			}
		}
	}
	for i := range functions {
		if name := functions[i].ModelName; name != holders[name.Model] {
			status := p.Statuses[name.By]
			status.Text += fmt.Sprintf("; calls for the model %q go to %s, which is older; give one of the two another %s",
				name.Model, holders[name.Model].By, function.KeyOpenAIModel)
			p.Statuses[name.By] = status
		}
	}
}
