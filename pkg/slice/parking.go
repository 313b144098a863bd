package slice

import (
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
)

// checkParking refuses parking keys that contradict each other or the sharing mode.
func (a Ask) checkParking() error {
	const orByPath = "or let the server park itself with " + KeyParkPath + " and " + KeyWakePath
	switch {
	case a.ParkPath != "" && a.WakePath == "":
		return fmt.Errorf("%s needs %s too; name the path that wakes the server, such as /wake_up", KeyParkPath, KeyWakePath)
	case a.WakePath != "" && a.ParkPath == "":
		return fmt.Errorf("%s needs %s too; name the path that parks the server, such as /sleep?level=1", KeyWakePath, KeyParkPath)
	case a.ParkPath != "" && a.ParkAfter == 0:
		return fmt.Errorf("%s has no effect without %s; add that with a time such as 5m", KeyParkPath, KeyParkAfter)
	case a.wakesWithoutWeights():
		return fmt.Errorf("%s: vLLM's sleep at level 2 discards the weights, and %s does not load them again, so the "+
			"model would answer nonsense; use level=1", KeyParkPath, a.WakePath)
	case a.ParksByCheckpoint() && a.Mode == Spatial:
		return fmt.Errorf("%s needs temporal sharing, as the driver cannot park a client of MPS, and %s is spatial; "+
			"remove one of the two, %s", KeyParkAfter, KeySharing, orByPath)
	case a.ParksByCheckpoint() && a.Partition < Whole:
		return fmt.Errorf("%s needs MPS, and the driver cannot park a client of MPS, as %s asks; remove one of the two, %s",
			KeyPartition, KeyParkAfter, orByPath)
	}
	return nil
}

// wakesWithoutWeights tells whether the paths are vLLM's sleep at level 2 and its plain wake, after which vLLM reports
// itself healthy with empty weights. Any other wake path is the user's own, and may reload them.
func (a Ask) wakesWithoutWeights() bool {
	parkPath, parkQuery, _ := strings.Cut(a.ParkPath, "?")
	wakePath, _, _ := strings.Cut(a.WakePath, "?")
	query, _ := url.ParseQuery(parkQuery) // A malformed pair is left out, and the others are still read.
	return path.Base(parkPath) == "sleep" && query.Get("level") == "2" && path.Base(wakePath) == "wake_up"
}

// parseParkAfter accepts a number of seconds or a Go duration.
func parseParkAfter(text string) (time.Duration, error) {
	normalized := strings.Join(strings.Fields(strings.ToLower(text)), "")
	if _, err := strconv.ParseFloat(normalized, 64); err == nil {
		normalized += "s"
	}
	if after, err := time.ParseDuration(normalized); err == nil && after > 0 {
		return after, nil
	}
	return 0, fmt.Errorf("%q is not a time above 0; write it like 30s or 5m, or remove the key to never park", text)
}

// ParsePath reads the value of KeyParkPath or KeyWakePath. It accepts a URL's path and query, with or without the
// leading slash. Empty text means no path.
func ParsePath(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	target := "/" + strings.TrimPrefix(strings.TrimSpace(text), "/")
	parsed, err := url.ParseRequestURI(target)
	if err != nil || strings.Trim(parsed.Path, "/") == "" || strings.Contains(parsed.Path, "://") || strings.ContainsAny(target, " #") {
		return "", fmt.Errorf("%q is not a path of the server; write it like /sleep?level=1", text)
	}
	return target, nil
}
