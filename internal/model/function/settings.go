package function

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// readSettings parses the scaling, routing and timeout settings from the labels, the annotations, and the environment
// variables of the OpenFaaS watchdog.
func (f *Function) readSettings(limits Limits) error {
	labels, annotations, env := *f.Deployment.Labels, *f.Deployment.Annotations, f.Deployment.EnvVars
	f.CallSettings = limits.DefaultCallSettings()
	var err error
	f.Scaling, err = limits.ReadScaling(labels)
	err = cmp.Or(err,
		readCount(env, "max_inflight", &f.MaxInflight),
		readPolicy(annotations, &f.Policy),
		readDuration(env, "exec_timeout", &f.CallTimeout),
		readDuration(annotations, keySlowAfter, &f.SlowAfter),
		readDuration(annotations, KeyStartTimeout, &f.StartTimeout),
	)
	f.ServiceAccount = strings.TrimSpace(annotations[keyServiceAccount])
	if f.ServiceAccount != "" {
		err = cmp.Or(err, CheckObjectName(keyServiceAccount, f.ServiceAccount))
	}
	if f.Scaling.Type == Timeouts {
		f.SlowAfter = cmp.Or(f.SlowAfter, defaultSlowAfterForTimeouts)
	}
	f.LateAfter = f.lateAfter()
	return err
}

func readPolicy(annotations map[string]string, into *Policy) error {
	switch policy := Policy(strings.ToLower(strings.TrimSpace(annotations[keyRouting]))); policy {
	case "":
	case Fastest, LeastInflight, Random, FasterHalf:
		*into = policy
	default:
		return refusal.Invalid("%s: %q is not a policy; write %s, %s, %s or %s",
			keyRouting, annotations[keyRouting], Fastest, LeastInflight, Random, FasterHalf)
	}
	return nil
}

// readCount parses values[key] as a whole number. Like the other readers here, it leaves into unchanged if key is not
// set.
func readCount(values map[string]string, key string, into *int) error {
	text := strings.TrimSpace(values[key])
	if text == "" {
		return nil
	}
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return refusal.Invalid("%s: %q is not a count; write a whole number such as 2", key, values[key])
	}
	*into = int(count)
	return nil
}

// readDuration is like readDurationOrZero, except that a value of zero leaves the default in into.
func readDuration(values map[string]string, key string, into *time.Duration) error {
	var written time.Duration
	err := readDurationOrZero(values, key, &written)
	*into = cmp.Or(written, *into)
	return err
}

// readDurationOrZero parses values[key] as a number of seconds or a Go duration, as the OpenFaaS watchdogs do.
func readDurationOrZero(values map[string]string, key string, into *time.Duration) error {
	text := strings.ReplaceAll(strings.TrimSpace(values[key]), " ", "")
	if text == "" {
		return nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return refusal.Invalid("%s: %q is not a duration; write it like 500ms, 30s or 10m", key, values[key])
	}
	*into = duration
	return nil
}

func readPath(values map[string]string, key string, into *string) error {
	text := strings.TrimSpace(values[key])
	if text == "" {
		return nil
	}
	path := "/" + strings.TrimPrefix(text, "/")
	if _, err := url.ParseRequestURI(path); err != nil || strings.Contains(path, "://") {
		return refusal.Invalid("%s: %q is not a URL path; write it like /ready", key, values[key])
	}
	*into = path
	return nil
}

func readNumber(values map[string]string, key string, into *float64) error {
	text, written := values[key]
	if !written {
		return nil
	}
	const minNumber, maxNumber = 1e-6, 1e9
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if usable := number >= minNumber && number <= maxNumber; err != nil || !usable {
		return refusal.Invalid("%s: %q is not a number above 0; write it like 50 or 0.9", key, text)
	}
	*into = number
	return nil
}

func readBool(values map[string]string, key string, into *bool) error {
	switch strings.ToLower(strings.TrimSpace(values[key])) {
	case "":
	case "true", "yes", "on", "1":
		*into = true
	case "false", "no", "off", "0":
		*into = false
	default:
		return refusal.Invalid("%s: %q is neither true nor false; write one of the two", key, values[key])
	}
	return nil
}
