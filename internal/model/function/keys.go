package function

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These are the keys of labels and annotations that do not describe a slice. Package slice has those that do.
const (
	LabelName = "faas_function"

	KeyStatus       = "faas-slice/status"
	keyRouting      = "faas-slice/routing"
	keySlowAfter    = "faas-slice/slow-after"
	KeyStartTimeout = "faas-slice/start-timeout"

	keyServiceAccount = "com.openfaas.serviceaccount"
	keyProfile        = "com.openfaas.profile"
)

// maxAnnotationBytes limits a user's annotations, leaving room for faas-slice's own under Kubernetes' limit of 256 KiB.
const maxAnnotationBytes = 200 << 10

// ownKeys lists the annotations of faas-slice that a user may set.
var ownKeys = slices.Concat(slice.Keys(), serverKeys,
	[]string{keyRouting, keySlowAfter, KeyStartTimeout, keyHPAMetrics, keyHPABehavior, KeyCalls, KeyOpenAIModel, KeyOpenAIAliases},
	[]string{KeyPassivePaths, KeyAllowedPaths, KeyEngine, KeyContextLength, KeyStack, KeyDefaults})

// checkKeys refuses keys that are meant for faas-slice but would be ignored, because they are misspelt or are written
// as labels.
func checkKeys(labels, annotations map[string]string) error {
	for _, key := range sortedKeys(labels) {
		if closest, ours := closestOwnKey(key); ours {
			return refusal.Invalid("labels: %.80q is not read from labels; write %s under annotations", key, closest)
		}
	}
	for _, key := range sortedKeys(annotations) {
		if closest, ours := closestOwnKey(key); ours && closest != key && key != KeyCopyOf && key != keyCopyUntil {
			return refusal.Invalid("annotations: %.80q is not a key of faas-slice; the closest is %s", key, closest)
		}
	}
	return CheckMetadata(labels, annotations)
}

// CheckMetadata validates labels and annotations by Kubernetes' rules. Both back ends apply it, so that a function that
// works on one machine also deploys to a cluster.
func CheckMetadata(labels, annotations map[string]string) error {
	for _, key := range sortedKeys(labels) {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return refusal.Invalid("labels: %.80q is not a valid key: %s", key, problems[0])
		}
		if problems := validation.IsValidLabelValue(strings.TrimSpace(labels[key])); len(problems) > 0 {
			return refusal.Invalid("labels: the value of %s is not valid: %s; free text belongs under annotations",
				key, problems[0])
		}
	}
	size := 0
	for _, key := range sortedKeys(annotations) {
		if problems := validation.IsQualifiedName(strings.ToLower(key)); len(problems) > 0 {
			return refusal.Invalid("annotations: %.80q is not a valid key: %s", key, problems[0])
		}
		size += len(key) + len(annotations[key])
	}
	if size > maxAnnotationBytes {
		return refusal.Invalid("annotations: they hold %d bytes, more than the limit of %d; shorten them",
			size, maxAnnotationBytes)
	}
	return nil
}

// closestOwnKey returns the annotation of faas-slice that key resembles most. The result ours reports whether key seems
// meant for faas-slice: it has one of the project's prefixes, is a near misspelling, or only lacks the right prefix.
func closestOwnKey(key string) (closest string, ours bool) {
	const maxTypoDistance, maxComparedBytes = 2, 64
	if slices.Contains(ownKeys, key) {
		return key, true
	}
	lower := strings.ToLower(key[:min(len(key), maxComparedBytes)])
	// A slice's key with no prefix, or with a wrong one such as kubeshare.io, must be caught. Otherwise a function that
	// asks for a GPU would silently run on the CPU.
	prefix, name := path.Split(lower)
	plausiblePrefix := prefix == "" || prefix == "faas-slice/" || strings.Contains(prefix, "share")
	if own := "kubeshare/" + name; plausiblePrefix && slices.Contains(ownKeys, own) {
		return own, true
	}
	if prefix == "faas-slice/" && name == "sleep-path" { // vLLM's word for parking is closer in spelling to the wake path.
		return slice.KeyParkPath, true
	}
	least := math.MaxInt
	for _, own := range ownKeys {
		if distance := levenshtein.ComputeDistance(lower, strings.ToLower(own)); distance < least {
			closest, least = own, distance
		}
	}
	hasOwnPrefix := strings.HasPrefix(lower, "kubeshare/") || strings.HasPrefix(lower, "faas-slice/")
	return closest, hasOwnPrefix || least <= maxTypoDistance
}

// ineffectiveSettings returns a note for each setting that OpenFaaS would accept, but that has no effect where it is
// written.
func (f *Function) ineffectiveSettings() []string {
	notes := append(f.ineffectiveScalingSettings(), f.unsetVariableNotes()...)
	annotations := *f.Deployment.Annotations
	for _, key := range sortedKeys(annotations) {
		switch {
		case strings.HasPrefix(key, scaleLabelPrefix):
			notes = append(notes, key+" is ignored, as it belongs under labels")
		case key == "max_inflight" || key == "exec_timeout":
			notes = append(notes, key+" is ignored, as it belongs under environment")
		case slices.Contains(ownKeys, "faas-slice/"+key):
			notes = append(notes, key+" is ignored without its prefix; write faas-slice/"+key)
		case key == keyProfile:
			notes = append(notes, key+" is ignored, as there are no profiles")
		case key == prefixReady+"failureThreshold" || key == prefixReady+"successThreshold":
			notes = append(notes, key+" is ignored, as one answer within "+KeyStartTimeout+" makes a replica ready")
		case !isProbeKey(key) && (strings.HasPrefix(key, prefixReady) || strings.HasPrefix(key, prefixHealth)):
			notes = append(notes, key+" is ignored, as a probe has no such setting")
		case key == slice.KeyGPUID && f.Slice != nil && f.Slice.UUID == "":
			notes = append(notes, key+" is no GPU's UUID, so it is an affinity tag")
		}
	}
	if port := f.Deployment.EnvVars["port"]; port != "" && port != strconv.Itoa(f.Server.Port) && !f.OnHost() {
		notes = append(notes, fmt.Sprintf("calls go to port %d, whatever the variable port says; set %s",
			f.Server.Port, KeyPort))
	}
	return notes
}
