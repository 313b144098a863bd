package fleet

import "github.com/faas-slice/faas-slice/internal/model"

// largest returns the GPU with the most memory among some. Cards of one model can differ, as when only some have error
// correction. A replica is told one fraction of a card that it may use, and that must keep it within its cap on all.
func (r *room) largest(gpus model.GPUList) model.GPU {
	largest := r.Now.GPU(gpus.First())
	for _, uuid := range gpus[1:] {
		if gpu := r.Now.GPU(uuid); gpu.TotalMemory > largest.TotalMemory {
			largest = gpu
		}
	}
	return largest
}
