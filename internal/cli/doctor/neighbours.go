package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// checkRoom tells whether tenants may run on the card: they would slow its replicas, and take memory that is booked.
func (d *Doctor) checkRoom(card model.GPU) (findings []finding, free bool) {
	const check = "neighbours"
	others, err := d.Driver.Processes(card.UUID)
	var held slice.Bytes
	if err == nil {
		held, err = d.Driver.HeldByOthers(card.UUID, nil)
	}
	if err != nil {
		return failFirst(err, "see that nvidia-smi shows the card's memory and lists its processes; memory caps are watched through that list",
			"cannot tell who else is on the card", append([]string{check}, tenantChecks...)...), false
	}
	room := max(card.Memory-held, 0)
	findings = judgeMemory(card, held)

	inUse := fmt.Sprintf("other processes are on the card, with the PIDs %v", slices.Sorted(maps.Keys(others)))
	switch {
	case len(others) == 0:
		findings = append(findings, pass(check, "no other CUDA process is on the card"))
	case d.MeasureBusy:
		findings = append(findings, warn(check, inUse, "stop them for figures that their work does not blur"))
	default:
		findings = append(findings, warn(check, inUse, "stop them, or pass --measure-busy, which slows them and takes GPU memory for a while"))
		return append(findings, skip("the card is in use", tenantChecks...)...), false
	}
	if room < 2*askedMemory {
		// With less, a refusal could be the card's and not the cap's.
		return append(findings, skip(fmt.Sprintf("needs %s of free GPU memory, and the card has %s", 2*askedMemory, room), tenantChecks...)...), false
	}
	return findings, true
}

// judgeMemory tells how much of the card slices can have, given what programs hold of it now.
func judgeMemory(card model.GPU, held slice.Bytes) (findings []finding) {
	const check = "memory"
	if card.Unified {
		findings = append(findings, warn(check,
			fmt.Sprintf("the card has no memory of its own, so slices share %s of the host's, and parking would free none", card.Memory),
			"leave out faas-slice/park-after on this card"))
	}
	if held > 0 {
		findings = append(findings, warn(check,
			fmt.Sprintf("programs that run now, such as a desktop, hold %s, so new slices can have only %s of the card's %s",
				held, max(card.Memory-held, 0), card.Memory),
			"stop them (nvidia-smi lists them), or set "+slice.KeyMemory+" so that your slices fit into what is left"))
	}
	if findings == nil {
		return []finding{pass(check, "slices can have all of its %s", card.Memory)}
	}
	return findings
}
