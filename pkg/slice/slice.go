// Package slice parses the annotations with which a function asks for a slice: a share of one GPU's compute, and an
// amount of its memory, or several whole GPUs. It also defines the units. It depends only on the standard library.
package slice

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The annotations that describe a slice.
const (
	KeyRequest      = "kubeshare/gpu_request"
	KeyLimit        = "kubeshare/gpu_limit"
	KeyPartition    = "kubeshare/gpu_partition"
	KeyMemory       = "kubeshare/gpu_mem"
	KeyAffinity     = "kubeshare/sched_affinity"
	KeyAntiAffinity = "kubeshare/sched_anti-affinity"
	KeyExclusion    = "kubeshare/sched_exclusion"
	KeyGPUID        = "kubeshare/GPUID"
	KeyModel        = "faas-slice/gpu-model"
	KeyCount        = "faas-slice/gpu-count"
	KeySharing      = "faas-slice/sharing"
	KeyParkAfter    = "faas-slice/park-after"
	KeyParkPath     = "faas-slice/park-path"
	KeyWakePath     = "faas-slice/wake-path"
)

// Keys lists every annotation that Parse reads.
func Keys() []string {
	return []string{
		KeyRequest, KeyLimit, KeyPartition, KeyMemory,
		KeyAffinity, KeyAntiAffinity, KeyExclusion, KeyGPUID, KeyModel, KeySharing, KeyParkAfter, KeyParkPath, KeyWakePath,
		KeyCount,
	}
}

const (
	// MinMemory is the smallest memory cap. A CUDA context counts against the cap and takes about this much.
	MinMemory = 512 * MiB
	// MinSpatial is the smallest spatial share, because MPS takes a client's share as a whole percentage.
	MinSpatial = Whole / 100
)

// Mode is the way in which replicas share a GPU.
type Mode string

const (
	// Spatial replicas run at the same time under NVIDIA's Multi-Process Service (MPS), each on its share of the GPU's
	// streaming multiprocessors.
	Spatial Mode = "spatial"
	// Temporal replicas take turns on the whole GPU, each with its own CUDA context.
	Temporal Mode = "temporal"
)

// Ask is the slice that each replica of a function asks for.
type Ask struct {
	// Request is the guaranteed share and Limit the most that a replica may use. Both are fractions of Partition, which
	// is itself a share of the GPU.
	Request, Limit, Partition Share
	// Memory is the GPU memory cap. If it is 0, a replica gets the same share of the GPU's memory as of its compute.
	Memory Bytes
	// ByMemory says that the function asked only for memory. Its compute share is then the share of the GPU's memory
	// that it takes.
	ByMemory bool
	Mode     Mode
	Tags     Tags
	// UUID and Model, if set, restrict the replicas to one GPU or to one model of GPU.
	UUID, Model string
	// ParkAfter, if not 0, is how long a replica may be idle before it is parked: its GPU memory is moved to host
	// memory.
	ParkAfter time.Duration
	// ParkPath and WakePath, if set, are the paths of the server's own calls that park and wake it, each with its query.
	// They are used in place of the driver's checkpoint. Either both are set or neither.
	ParkPath, WakePath string
	// Count, if above 1, is the number of whole GPUs of one node that a replica takes. Memory is then for each of them.
	Count int
}

// ParksByCheckpoint tells whether a replica is parked by the driver, and not by a call to its server.
func (a Ask) ParksByCheckpoint() bool { return a.ParkAfter > 0 && a.ParkPath == "" }

// Tags are the rules on which replicas may share a GPU. An empty tag sets no rule.
type Tags struct {
	Affinity     string `json:"affinity,omitempty"`
	AntiAffinity string `json:"antiAffinity,omitempty"`
	Exclusion    string `json:"exclusion,omitempty"`
}

// Size is an amount of one GPU's compute and memory.
type Size struct {
	Compute Share `json:"compute"`
	Memory  Bytes `json:"memory"`
}

// String gives the ask in a few words: "0.25, 2Gi, spatial" or "2 whole GPUs".
func (a Ask) String() string {
	switch {
	case a.Count > 1 && a.Memory > 0:
		return fmt.Sprintf("%d whole GPUs, %s on each", a.Count, a.Memory)
	case a.Count > 1:
		return fmt.Sprintf("%d whole GPUs", a.Count)
	}
	var parts []string
	if !a.ByMemory {
		parts = append(parts, a.bookedShare().String())
		if a.Mode == Temporal && a.Limit > a.Request {
			parts[0] += " to " + a.Limit.String()
		}
	}
	if a.Memory > 0 {
		parts = append(parts, a.Memory.String())
	}
	return strings.Join(append(parts, string(a.Mode)), ", ")
}

// On returns the size that one replica books on a GPU with that much bookable memory.
func (a Ask) On(card Bytes) Size {
	size := Size{Compute: a.bookedShare(), Memory: a.Memory}
	if a.ByMemory {
		size.Compute = Share(min(int64(a.Memory)*int64(Whole)/max(int64(card), 1), int64(Whole)))
		if a.Mode == Spatial {
			size.Compute = max(size.Compute, MinSpatial)
		}
	}
	if size.Memory == 0 {
		size.Memory = max(card*Bytes(size.Compute)/Bytes(Whole)/MiB*MiB, MinMemory)
	}
	return size
}

// Parse reads a slice from a function's annotations. It returns nil if they ask for no GPU. Each error names the
// offending key.
func Parse(annotations map[string]string) (*Ask, error) {
	r := annotationReader{annotations: annotations}
	request, hasRequest := read(&r, KeyRequest, ParseShare)
	limit, hasLimit := read(&r, KeyLimit, ParseShare)
	partition, hasPartition := read(&r, KeyPartition, parsePartition)
	memory, hasMemory := read(&r, KeyMemory, ParseMemory)
	mode, _ := read(&r, KeySharing, parseMode)
	parkAfter, _ := read(&r, KeyParkAfter, parseParkAfter)
	parkPath, _ := read(&r, KeyParkPath, ParsePath)
	wakePath, _ := read(&r, KeyWakePath, ParsePath)
	count, hasCount := read(&r, KeyCount, ParseCount)
	if r.err == nil && hasCount {
		r.err = r.refuseKeysAgainstCount(count)
	}
	if r.err != nil {
		return nil, r.err
	}
	if count > 0 {
		request, hasRequest = Whole, true
	}
	if !hasRequest && !hasLimit && !hasPartition && !hasMemory {
		return nil, r.refuseKeysWithoutGPU()
	}

	ask := Ask{
		Request: request, Limit: limit, Partition: cmp.Or(partition, Whole),
		Memory: memory, Mode: mode, ParkAfter: parkAfter, ParkPath: parkPath, WakePath: wakePath,
	}
	if count > 1 {
		// Each GPU has an MPS daemon of its own, and a process can be the client of only one.
		ask.Count, ask.Mode = count, cmp.Or(mode, Temporal)
	}
	switch {
	case hasRequest && hasLimit:
	case hasRequest:
		ask.Limit = request
	case hasLimit:
		ask.Request = limit
	case hasPartition:
		ask.Request, ask.Limit = Whole, Whole
	default:
		ask.ByMemory, ask.Limit = true, Whole
	}
	if ask.Mode == "" {
		ask.Mode = Spatial
		if ask.Limit > ask.Request && ask.Partition == Whole || ask.ParksByCheckpoint() {
			ask.Mode = Temporal
		}
	}
	if err := cmp.Or(ask.checkParking(), ask.check()); err != nil {
		return nil, err
	}
	if err := r.readPlacementRules(&ask); err != nil {
		return nil, err
	}
	if err := ask.checkSeveralGPUs(); err != nil {
		return nil, err
	}
	return &ask, nil
}

func (a Ask) check() error {
	switch booked := a.bookedShare(); {
	case a.Request > a.Limit:
		return fmt.Errorf("%s (%s) is above %s (%s); lower the request or raise the limit",
			KeyRequest, a.Request, KeyLimit, a.Limit)
	case a.Limit == 0:
		return fmt.Errorf("%s and %s come to 0 of a GPU; "+
			"ask for a share such as 0.25, or remove the gpu_ keys to run on the CPU",
			KeyRequest, KeyLimit)
	case a.Mode == Temporal && a.Partition < Whole:
		return fmt.Errorf("%s needs MPS, which %s: temporal does not use; remove one of the two", KeyPartition, KeySharing)
	case a.Mode == Spatial && !a.ByMemory && booked < MinSpatial:
		return fmt.Errorf("%s: the slice comes to %s of a GPU, and the smallest spatial share is %s; "+
			"ask for more, or set %s: temporal",
			KeyRequest, booked, MinSpatial, KeySharing)
	}
	return nil
}

func parseMode(text string) (Mode, error) {
	if mode := Mode(strings.ToLower(strings.TrimSpace(text))); mode == Spatial || mode == Temporal {
		return mode, nil
	}
	return "", fmt.Errorf("%q is not a way to share a GPU; write spatial or temporal", text)
}

// annotationReader reads several annotations in a row, and keeps the first error.
type annotationReader struct {
	annotations map[string]string
	err         error
}

// read parses the annotation key if it is present. It stores an error in r, and does nothing once r has one.
func read[T any](r *annotationReader, key string, parse func(string) (T, error)) (value T, found bool) {
	text, found := r.annotations[key]
	if !found || r.err != nil {
		return value, false
	}
	value, err := parse(text)
	if err != nil {
		r.err = fmt.Errorf("%s: %w", key, err)
	}
	return value, true
}

func (r *annotationReader) text(key string) string { return strings.TrimSpace(r.annotations[key]) }

var uuidPattern = regexp.MustCompile(`^(?i)GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// readPlacementRules fills in the fields of ask that restrict which GPU a replica may go to.
func (r *annotationReader) readPlacementRules(ask *Ask) error {
	ask.Model = r.text(KeyModel)
	ask.Tags = Tags{Affinity: r.text(KeyAffinity), AntiAffinity: r.text(KeyAntiAffinity), Exclusion: r.text(KeyExclusion)}
	switch id := r.text(KeyGPUID); {
	case id == "":
	case uuidPattern.MatchString(id):
		ask.UUID = "GPU-" + strings.ToLower(id[len("GPU-"):])
	case ask.Tags.Affinity != "" && ask.Tags.Affinity != id:
		return fmt.Errorf("%s: %q is no GPU UUID, so it is an affinity tag, and %s gives another; remove one of the two",
			KeyGPUID, id, KeyAffinity)
	default:
		ask.Tags.Affinity = id
	}
	return nil
}

// refuseKeysWithoutGPU is for a function that asks for no share and no memory. It returns an error if any other slice
// annotation is set, because the function would silently run without a GPU.
func (r *annotationReader) refuseKeysWithoutGPU() error {
	for _, key := range Keys() {
		if r.text(key) != "" && key != KeyCount {
			return fmt.Errorf("%s has no effect on a function that asks for no GPU; add %s: 0.25, or remove it",
				key, KeyRequest)
		}
	}
	return nil
}

// bookedShare returns the request as a share of the whole GPU, and not of the partition.
func (a Ask) bookedShare() Share { return a.Request * a.Partition / Whole }
