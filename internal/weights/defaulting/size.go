package defaulting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/sizing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// size is where an engine's replica runs, and with how much memory.
type size struct {
	// gpus is 0 for the CPU.
	gpus int
	// need is nil where the weights cannot be read.
	need *weights.Need
	// annotations ask for the GPUs, as far as the user has not.
	annotations map[string]string
	notes       []string
}

func (s size) addTo(defaults *function.Defaults) {
	defaults.Memory = s.need
	defaults.Notes = append(defaults.Notes, s.notes...)
	maps.Copy(defaults.Annotations, s.annotations)
}

// size gives an engine what its user has asked for. Where that leaves room for a choice, it takes as much of one GPU as
// the model needs, or else the fewest whole GPUs that hold the model.
func (d Defaulter) size(w *function.Written, found foundWeights) (size, error) {
	s := size{gpus: max(w.GPUs, 1), annotations: map[string]string{}}
	asksForGPU := w.GPUs > 0 || w.GPUs < 0 && w.Has(slice.Keys()...)
	switch {
	case w.GPUs == 0:
		s.gpus = 0
	case d.NoGPUs != nil && !asksForGPU:
		s.gpus, s.notes = 0, []string{"it runs on the CPU, as this machine had no GPU when it was deployed"}
	}
	needsEstimate := s.gpus > 0 && w.GPUs < 0 && !w.Has(slice.KeyMemory)

	shape, err := readShape(found)
	switch _, isFromHub := errors.AsType[*refusal.Error](err); {
	case isFromHub || errors.Is(err, context.Canceled):
		// To go on would store a context and a task that are not the model's.
		return s, aboutModel(err)
	case err != nil && needsEstimate:
		return s, refusal.Invalid("%s: the memory for the model cannot be worked out, as %v; or set %s",
			function.KeyModel, err, slice.KeyMemory)
	case errors.Is(err, errUnreadable):
		return s, nil
	case err != nil:
		// The engine may know a model that the estimate does not, and no size is needed.
		s.notes = append(s.notes, fmt.Sprintf("its weights may be damaged: %v", err))
		return s, nil
	}
	needOn := func(gpus int) (weights.Need, error) {
		return shape.Need(sizing.Options{
			Engine: w.Engine, ContextLength: w.ContextLength, GPUs: gpus, Own: slices.Concat(w.Command, w.Args),
		})
	}
	need, err := needOn(s.gpus)
	if err != nil {
		return s, aboutModel(err)
	}
	s.need = &need
	switch {
	case s.gpus == 0:
		return s, d.checkHostMemory(&s)
	case w.Has(slice.KeyMemory):
		// Parse reports an amount that cannot be read.
		if own, err := slice.ParseMemory((*w.Annotations)[slice.KeyMemory]); err == nil && own < need.Total() {
			s.notes = append(s.notes, fmt.Sprintf("%s is %s, and the model is estimated to need %s", slice.KeyMemory, own, need))
		}
	case w.GPUs > 0:
		if !d.fits(w, need.GPUs, slice.MinMemory) {
			break // The back end refuses the count itself, and names the largest that there is.
		}
		return s, d.takeWholeGPUs(w, &s)
	case d.fits(w, 1, need.Total()) || !d.fits(w, 1, slice.MinMemory):
		s.annotations[slice.KeyMemory] = need.Total().String()
	default:
		return s, d.spread(w, &s, needOn)
	}
	return s, nil
}

var errUnreadable = errors.New("its files cannot be read from here; name weights to fetch, like hf://ORG/REPO")

// readShape reads the headers of the weights.
func readShape(found foundWeights) (*sizing.Model, error) {
	if found.files == nil {
		return nil, errUnreadable
	}
	return sizing.Read(found.files, &found.Manifest)
}

// checkHostMemory refuses a model for the CPU whose cache and working memory alone exceed the machine's memory. Weights that
// do not fit are only remarked on, since an engine may map them from the disk.
func (d Defaulter) checkHostMemory(s *size) error {
	allocated := s.need.Cache + s.need.Compute
	switch {
	case d.HostMemory == 0:
	case allocated > d.HostMemory:
		return refusal.Invalid("%s: on the CPU, %d tokens need %s beside the weights, and this machine has %s; lower it",
			function.KeyContextLength, s.need.ContextLength, inBytes(allocated), inBytes(d.HostMemory))
	case allocated+s.need.Weights > d.HostMemory:
		s.notes = append(s.notes, fmt.Sprintf("it needs %s, and this machine has %s, so it will be very slow or fail",
			inBytes(allocated+s.need.Weights), inBytes(d.HostMemory)))
	}
	return nil
}

func inBytes(size slice.Bytes) string { return humanize.IBytes(uint64(size)) }

// spread puts a model that no single GPU holds on the fewest whole GPUs that do, unless the user has asked for a share.
func (d Defaulter) spread(w *function.Written, s *size, needOn func(gpus int) (weights.Need, error)) error {
	if w.Has(slice.KeyRequest, slice.KeyLimit, slice.KeyPartition, slice.KeyGPUID, slice.KeySharing) {
		return tooLarge(*s.need)
	}
	for count := 2; count <= slice.MaxCount && d.fits(w, count, slice.MinMemory); count++ {
		// The engine cannot split every model over every count.
		need, err := needOn(count)
		if err != nil {
			continue
		}
		s.gpus, s.need = count, &need
		if d.fits(w, count, need.Total()) {
			s.annotations[slice.KeyCount] = strconv.Itoa(count)
			return d.takeWholeGPUs(w, s)
		}
	}
	return tooLarge(*s.need)
}

// takeWholeGPUs keeps a replica that takes whole GPUs off those that are too small for its model. Without gpu_mem it gets
// all of a card's memory, which the engine uses for more calls at once, so gpu_mem is set only where it must be.
func (d Defaulter) takeWholeGPUs(w *function.Written, s *size) error {
	least := s.need.Total()
	if !d.fits(w, s.gpus, least) {
		return tooLarge(*s.need)
	}
	smallestThatFits, someAreTooSmall := slice.Bytes(0), false
	for _, gpu := range d.GPUs {
		if gpu.Memory < least {
			someAreTooSmall = true
		} else if smallestThatFits == 0 || gpu.Memory < smallestThatFits {
			smallestThatFits = gpu.Memory
		}
	}
	if someAreTooSmall {
		// A twentieth is left, so that the card still counts when a new driver reserves more of it.
		s.annotations[slice.KeyMemory] = max(least, smallestThatFits*19/20/slice.MiB*slice.MiB).String()
	}
	return nil
}

// fits tells whether any node could hold a replica with that many GPUs of the model that the user asks for, and that much
// memory on each. Where no GPU is known yet, anything may.
func (d Defaulter) fits(w *function.Written, gpus int, memory slice.Bytes) bool {
	return placement.CouldEverFit(d.GPUs, slice.Ask{
		Request: slice.Whole, Limit: slice.Whole, Partition: slice.Whole, Mode: slice.Temporal,
		Count: gpus, Memory: memory, Model: strings.TrimSpace((*w.Annotations)[slice.KeyModel]),
	}) == nil
}

func tooLarge(need weights.Need) error {
	return refusal.Invalid("%s: it needs %s, which is more than the GPUs here can give it; "+
		"choose a smaller or more quantised model, lower %s, or set %s: 0 for the CPU",
		function.KeyModel, need, function.KeyContextLength, slice.KeyCount)
}
