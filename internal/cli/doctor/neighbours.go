package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// checkGPUIsFree reports whether test tenants may run on the GPU. On a GPU that is in use they would slow the replicas,
// and take memory that those replicas have booked.
func (d *Doctor) checkGPUIsFree(card model.GPU) (findings []finding, free bool) {
	const check = "neighbours"
	others, err := d.Driver.Processes(card.UUID)
	var usedByOthers slice.Bytes
	if err == nil {
		usedByOthers, err = d.Driver.ExternalMemory(card.UUID, nil)
	}
	if err != nil {
		return failFirstAndSkipRest(err, "see that nvidia-smi shows the card's memory and lists its processes; "+
			"memory caps are watched through that list",
			"cannot tell who else is on the card", append([]string{check}, tenantChecks...)...), false
	}
	room := max(card.Memory-usedByOthers, 0)
	findings = judgeMemory(card, usedByOthers)

	inUse := fmt.Sprintf("other processes are on the card, with the PIDs %v", slices.Sorted(maps.Keys(others)))
	switch {
	case len(others) == 0:
		findings = append(findings, pass(check, "no other CUDA process is on the card"))
	case d.MeasureBusy:
		findings = append(findings, warn(check, inUse, "stop them for figures that their work does not blur"))
	default:
		findings = append(findings,
			warn(check, inUse, "stop them, or pass --measure-busy, which slows them and takes GPU memory for a while"))
		return append(findings, skip("the card is in use", tenantChecks...)...), false
	}
	if room < 2*testMemory {
		// With less free memory, an allocation could fail because the GPU is full, and that would look like a working
		// cap.
		return append(findings, skip(fmt.Sprintf("needs %s of free GPU memory, and the card has %s", 2*testMemory, room),
			tenantChecks...)...), false
	}
	return findings, true
}

// judgeMemory reports how much of the GPU's memory is left for slices, given what other programs use now.
func judgeMemory(card model.GPU, usedByOthers slice.Bytes) (findings []finding) {
	const check = "memory"
	if card.Unified {
		findings = append(findings, warn(check,
			fmt.Sprintf("the card has no memory of its own, so slices share %s of the host's, "+
				"and parking would free none", card.Memory),
			"leave out faas-slice/park-after on this card"))
	}
	if usedByOthers > 0 {
		findings = append(findings, warn(check,
			fmt.Sprintf("programs that run now, such as a desktop, hold %s, "+
				"so new slices can have only %s of the card's %s",
				usedByOthers, max(card.Memory-usedByOthers, 0), card.Memory),
			"stop them (nvidia-smi lists them), or set "+slice.KeyMemory+" so that your slices fit into what is left"))
	}
	if findings == nil {
		return []finding{pass(check, "slices can have all of its %s", card.Memory)}
	}
	return findings
}
