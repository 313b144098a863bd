package slice

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxCount is the most GPUs that one replica may ask for.
const MaxCount = 64

// GPUs returns the number of cards that one replica books.
func (a Ask) GPUs() int { return max(a.Count, 1) }

// ParseCount reads a number of whole GPUs, which may be 0.
func ParseCount(text string) (int, error) {
	count, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil || count > MaxCount {
		return 0, fmt.Errorf("%.80q is not a number of GPUs; write a whole number up to %d, or ask for part of one GPU with %s",
			text, MaxCount, KeyRequest)
	}
	return int(count), nil
}

// refuseShareWithCount refuses the keys that ask for part of a GPU, for a function that has KeyCount.
func (r *annotationReader) refuseShareWithCount(count int) error {
	for _, key := range []string{KeyRequest, KeyLimit, KeyPartition} {
		if _, found := r.annotations[key]; found {
			return fmt.Errorf("%s asks for %d whole GPUs and %s for a share of one; remove one of the two", KeyCount, count, key)
		}
	}
	if _, found := r.annotations[KeyMemory]; found && count == 0 {
		return fmt.Errorf("%s: 0 asks for no GPU and %s for its memory; remove one of the two", KeyCount, KeyMemory)
	}
	return nil
}

// checkSeveralGPUs refuses what works only for a replica on one GPU.
func (a Ask) checkSeveralGPUs() error {
	switch {
	case a.Count < 2:
	case a.Mode == Spatial:
		return fmt.Errorf("%s: spatial needs MPS, which a replica on %d whole GPUs does not use; remove it", KeySharing, a.Count)
	case a.ParksByCheckpoint():
		return fmt.Errorf("%s: a replica on %d GPUs cannot be parked by the driver's checkpoint; "+
			"set %s and %s, or let it be stopped with the label com.openfaas.scale.zero: true",
			KeyParkAfter, a.Count, KeyParkPath, KeyWakePath)
	case a.UUID != "":
		return fmt.Errorf("%s names one GPU, and %s asks for %d; remove one of the two", KeyGPUID, KeyCount, a.Count)
	}
	return nil
}
