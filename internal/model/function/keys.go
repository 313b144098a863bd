package function

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Labels and annotations beyond those of a slice.
const (
	LabelName = "faas_function"

	KeyStatus       = "faas-slice/status"
	keyRouting      = "faas-slice/routing"
	keySlowAfter    = "faas-slice/slow-after"
	KeyStartTimeout = "faas-slice/start-timeout"

	keyServiceAccount = "com.openfaas.serviceaccount"
	keyProfile        = "com.openfaas.profile"
)

// maxAnnotationBytes leaves room for our own annotations under Kubernetes' 256 KiB.
const maxAnnotationBytes = 200 << 10

var ownKeys = slices.Concat(slice.Keys(), serverKeys, []string{keyRouting, keySlowAfter, KeyStartTimeout, keyHPAMetrics, keyHPABehavior, KeyCalls, KeyOpenAIModel})

// checkKeys refuses keys that are meant for us and would be ignored.
func checkKeys(labels, annotations map[string]string) error {
	for _, key := range sortedKeys(labels) {
		if meant, ours := closestOwnKey(key); ours {
			return refusal.Invalid("labels: %.80q is not read from labels; write %s under annotations", key, meant)
		}
	}
	for _, key := range sortedKeys(annotations) {
		if meant, ours := closestOwnKey(key); ours && meant != key && key != KeyCopyOf && key != keyCopyUntil {
			return refusal.Invalid("annotations: %.80q is not a key of faas-slice; the closest is %s", key, meant)
		}
	}
	return CheckMetadata(labels, annotations)
}

// CheckMetadata holds labels and annotations to Kubernetes' rules on both back ends,
// so that what works on one machine also deploys to a cluster.
func CheckMetadata(labels, annotations map[string]string) error {
	for _, key := range sortedKeys(labels) {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return refusal.Invalid("labels: %.80q is not a valid key: %s", key, problems[0])
		}
		if problems := validation.IsValidLabelValue(strings.TrimSpace(labels[key])); len(problems) > 0 {
			return refusal.Invalid("labels: the value of %s is not valid: %s; free text belongs under annotations", key, problems[0])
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
		return refusal.Invalid("annotations: they hold %d bytes, more than the limit of %d; shorten them", size, maxAnnotationBytes)
	}
	return nil
}

// closestOwnKey tells whether a key is meant for us, by its prefix, a near spelling or a missing prefix, and which one it resembles.
func closestOwnKey(key string) (meant string, ours bool) {
	const typo, longest = 2, 64
	if slices.Contains(ownKeys, key) {
		return key, true
	}
	lower := strings.ToLower(key[:min(len(key), longest)])
	// With no prefix, or one such as kubeshare.io, a function that asks for a GPU would silently run on the CPU.
	prefix, name := path.Split(lower)
	if own := "kubeshare/" + name; slices.Contains(ownKeys, own) && (prefix == "" || prefix == "faas-slice/" || strings.Contains(prefix, "share")) {
		return own, true
	}
	distance := func(own string) int { return levenshtein.ComputeDistance(lower, strings.ToLower(own)) }
	meant = slices.MinFunc(ownKeys, func(a, b string) int { return distance(a) - distance(b) })
	return meant, strings.HasPrefix(lower, "kubeshare/") || strings.HasPrefix(lower, "faas-slice/") || distance(meant) <= typo
}

// withoutEffect names the settings that OpenFaaS would accept, and that do nothing where they stand.
func (f *Function) withoutEffect() []string {
	notes := append(f.scalingWithoutEffect(), f.unsetVariables()...)
	annotations := *f.Deployment.Annotations
	for _, key := range sortedKeys(annotations) {
		switch {
		case strings.HasPrefix(key, labelScale):
			notes = append(notes, key+" is ignored, as it belongs under labels")
		case key == "max_inflight" || key == "exec_timeout":
			notes = append(notes, key+" is ignored, as it belongs under environment")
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
		notes = append(notes, fmt.Sprintf("calls go to port %d, whatever the variable port says; set %s", f.Server.Port, KeyPort))
	}
	return notes
}
