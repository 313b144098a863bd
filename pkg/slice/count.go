package slice

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxCount is the most GPUs that one replica may ask for.
const MaxCount = 64

// GPUs returns the number of cards that one replica books.
func (a Ask) GPUs() int { return max(a.Count, 1) }

// ParseCount reads a number of whole GPUs, which may be 0. It also accepts "2.0", as some tools write numbers so.
func ParseCount(text string) (int, error) {
	count, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case err != nil || count < 0 || count != math.Trunc(count):
		return 0, fmt.Errorf("%.80q is not a number of GPUs; write a whole number such as 2, or ask for part of one GPU with %s",
			text, KeyRequest)
	case count > MaxCount:
		return 0, fmt.Errorf("%.80q is more than the limit of %d GPUs for one replica; ask for fewer", text, MaxCount)
	}
	return int(count), nil
}

// refuseKeysAgainstCount refuses the keys that contradict KeyCount: those that ask for part of a GPU, and with a count
// of 0 all that need a GPU.
func (r *annotationReader) refuseKeysAgainstCount(count int) error {
	for _, key := range Keys() {
		switch {
		case key == KeyCount || r.text(key) == "":
		case count == 0:
			return fmt.Errorf("%s: 0 asks for no GPU, and %s needs one; remove one of the two", KeyCount, key)
		case key == KeyRequest || key == KeyLimit || key == KeyPartition:
			return fmt.Errorf("%s asks for whole GPUs and %s for a share of one; remove one of the two", KeyCount, key)
		}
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
			"set %s and %s, or remove it and let the replica be stopped with the label com.openfaas.scale.zero: true",
			KeyParkAfter, a.Count, KeyParkPath, KeyWakePath)
	case a.UUID != "":
		return fmt.Errorf("%s names one GPU, and %s asks for %d; remove one of the two", KeyGPUID, KeyCount, a.Count)
	}
	return nil
}
