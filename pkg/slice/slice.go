// Package slice reads the annotations with which a function asks for part of a GPU.
// It imports only the standard library.
package slice

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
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
	KeySharing      = "faas-slice/sharing"
	KeyParkAfter    = "faas-slice/park-after"
)

// Keys lists every annotation that Parse reads.
func Keys() []string {
	return []string{
		KeyRequest, KeyLimit, KeyPartition, KeyMemory,
		KeyAffinity, KeyAntiAffinity, KeyExclusion, KeyGPUID, KeyModel, KeySharing, KeyParkAfter,
	}
}

const (
	// MinMemory is the smallest memory cap. A CUDA context counts against the cap and takes about this much.
	MinMemory = 512 * MiB
	// MinSpatial is the smallest spatial share. MPS is given whole percentages.
	MinSpatial = Whole / 100
)

// Mode is the way in which replicas share a GPU.
type Mode string

const (
	// Spatial replicas run side by side under MPS, each on its share of the SMs.
	Spatial Mode = "spatial"
	// Temporal replicas run in turns, each with its own context.
	Temporal Mode = "temporal"
)

// Ask is the slice that each replica of a function asks for.
type Ask struct {
	// Request and Limit are shares of Partition, which is a share of the GPU.
	Request, Limit, Partition Share
	// Memory is 0 where it follows from the share.
	Memory Bytes
	// ByMemory says that only memory was asked for, so the request follows from the card's size.
	ByMemory bool
	Mode     Mode
	Tags     Tags
	// UUID and Model, where set, narrow the choice of GPU.
	UUID, Model string
	// ParkAfter, where set, is how long a replica is idle before its GPU memory is moved to the host's.
	ParkAfter time.Duration
}

// Tags say which replicas may share a GPU. An empty tag is no rule.
type Tags struct {
	Affinity     string `json:"affinity,omitempty"`
	AntiAffinity string `json:"antiAffinity,omitempty"`
	Exclusion    string `json:"exclusion,omitempty"`
}

// Size is an amount of one GPU.
type Size struct {
	Compute Share `json:"compute"`
	Memory  Bytes `json:"memory"`
}

// String gives the ask in a few words: "0.25, 2Gi, spatial".
func (a Ask) String() string {
	var parts []string
	if !a.ByMemory {
		parts = append(parts, a.booked().String())
		if a.Mode == Temporal && a.Limit > a.Request {
			parts[0] += " to " + a.Limit.String()
		}
	}
	if a.Memory > 0 {
		parts = append(parts, a.Memory.String())
	}
	return strings.Join(append(parts, string(a.Mode)), ", ")
}

// On gives what one replica books of a card with that much bookable memory.
func (a Ask) On(card Bytes) Size {
	size := Size{Compute: a.booked(), Memory: a.Memory}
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

// Parse reads a slice from annotations. It gives nil where they ask for no GPU. Errors name the key.
func Parse(annotations map[string]string) (*Ask, error) {
	r := reader{annotations: annotations}
	request, hasRequest := read(&r, KeyRequest, ParseShare)
	limit, hasLimit := read(&r, KeyLimit, ParseShare)
	partition, hasPartition := read(&r, KeyPartition, parsePartition)
	memory, hasMemory := read(&r, KeyMemory, ParseMemory)
	mode, _ := read(&r, KeySharing, parseMode)
	parkAfter, _ := read(&r, KeyParkAfter, parseParkAfter)
	if r.err != nil {
		return nil, r.err
	}
	if !hasRequest && !hasLimit && !hasPartition && !hasMemory {
		return nil, r.refuseRules()
	}

	ask := Ask{Request: request, Limit: limit, Partition: cmp.Or(partition, Whole), Memory: memory, Mode: mode, ParkAfter: parkAfter}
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
		if ask.Limit > ask.Request && ask.Partition == Whole || parkAfter > 0 {
			ask.Mode = Temporal
		}
	}
	if err := ask.check(); err != nil {
		return nil, err
	}
	if err := r.readRules(&ask); err != nil {
		return nil, err
	}
	return &ask, nil
}

func (a Ask) check() error {
	switch booked := a.booked(); {
	case a.Request > a.Limit:
		return fmt.Errorf("%s (%s) is above %s (%s); lower the request or raise the limit",
			KeyRequest, a.Request, KeyLimit, a.Limit)
	case a.Limit == 0:
		return fmt.Errorf("%s and %s come to 0 of a GPU; ask for a share such as 0.25, or remove the gpu_ keys to run on the CPU",
			KeyRequest, KeyLimit)
	case a.ParkAfter > 0 && a.Mode == Spatial:
		return fmt.Errorf("%s needs temporal sharing, as the driver cannot park a client of MPS, and %s is spatial; remove one of the two",
			KeyParkAfter, KeySharing)
	case a.ParkAfter > 0 && a.Partition < Whole:
		return fmt.Errorf("%s needs MPS, and the driver cannot park a client of MPS, as %s asks; remove one of the two", KeyPartition, KeyParkAfter)
	case a.Mode == Temporal && a.Partition < Whole:
		return fmt.Errorf("%s needs MPS, which %s: temporal does not use; remove one of the two", KeyPartition, KeySharing)
	case a.Mode == Spatial && !a.ByMemory && booked < MinSpatial:
		return fmt.Errorf("%s: the slice comes to %s of a GPU, and the smallest spatial share is %s; ask for more, or set %s: temporal",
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

// parseParkAfter takes seconds or a Go duration.
func parseParkAfter(text string) (time.Duration, error) {
	spelt := strings.Join(strings.Fields(strings.ToLower(text)), "")
	if _, err := strconv.ParseFloat(spelt, 64); err == nil {
		spelt += "s"
	}
	if after, err := time.ParseDuration(spelt); err == nil && after > 0 {
		return after, nil
	}
	return 0, fmt.Errorf("%q is not a time above 0; write it like 30s or 5m, or remove the key to never park", text)
}

// reader keeps the first error of several reads.
type reader struct {
	annotations map[string]string
	err         error
}

func read[T any](r *reader, key string, parse func(string) (T, error)) (value T, found bool) {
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

func (r *reader) text(key string) string { return strings.TrimSpace(r.annotations[key]) }

var uuidPattern = regexp.MustCompile(`^(?i)GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (r *reader) readRules(ask *Ask) error {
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

// refuseRules catches a function that says how to use a GPU and would silently get none.
func (r *reader) refuseRules() error {
	for _, key := range Keys() {
		if r.text(key) != "" {
			return fmt.Errorf("%s has no effect on a function that asks for no GPU; add %s: 0.25, or remove it", key, KeyRequest)
		}
	}
	return nil
}

// booked is the share of a whole GPU that the request comes to.
func (a Ask) booked() Share { return a.Request * a.Partition / Whole }
