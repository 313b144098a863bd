package slice

import (
	"fmt"
	"net/url"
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
	case a.ParksByCheckpoint() && a.Mode == Spatial:
		return fmt.Errorf("%s needs temporal sharing, as the driver cannot park a client of MPS, and %s is spatial; "+
			"remove one of the two, %s", KeyParkAfter, KeySharing, orByPath)
	case a.ParksByCheckpoint() && a.Partition < Whole:
		return fmt.Errorf("%s needs MPS, and the driver cannot park a client of MPS, as %s asks; remove one of the two, %s",
			KeyPartition, KeyParkAfter, orByPath)
	}
	return nil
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

// parsePath accepts a URL's path and query, with or without the leading slash. Empty text means no path.
func parsePath(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	path := "/" + strings.TrimPrefix(strings.TrimSpace(text), "/")
	parsed, err := url.ParseRequestURI(path)
	if err != nil || strings.Trim(parsed.Path, "/") == "" || strings.Contains(parsed.Path, "://") || strings.ContainsAny(path, " #") {
		return "", fmt.Errorf("%q is not a path of the server; write it like /sleep?level=1", text)
	}
	return path, nil
}
