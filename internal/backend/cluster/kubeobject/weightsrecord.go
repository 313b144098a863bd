package kubeobject

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// weightsRecordPrefix begins the key of each annotation of a claim that is a WeightsRecord.
const weightsRecordPrefix = "weights.faas-slice/"

// WeightsPlace is where one model's fetched weights are on a claim.
type WeightsPlace struct {
	// Cache is the path of the function's cache within the claim.
	Cache string `json:"cache,omitempty"`
	// ID is that of the weights' manifest.
	ID string `json:"id"`
}

// Key gives the key of the claim's annotation that has the place's record.
func (p WeightsPlace) Key() string {
	if p.Cache == "" {
		return weightsRecordPrefix + p.ID
	}
	return fmt.Sprintf("%s%s-%.8x", weightsRecordPrefix, p.ID, sha256.Sum256([]byte(p.Cache)))
}

// storePath is the folder within the claim that has the weights of this cache, each below its ID.
func (p WeightsPlace) storePath() string { return path.Join(p.Cache, weights.CacheFolder) }

var weightsID = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (p WeightsPlace) isValid() bool {
	return weightsID.MatchString(p.ID) && !path.IsAbs(p.Cache) && !slices.Contains(strings.Split(p.Cache, "/"), "..")
}

// WeightsRecord is all that is known of one model on a claim. It is an annotation of that claim, so it outlasts functions
// and leaders, and ends with the files that it describes.
type WeightsRecord struct {
	WeightsPlace
	Name string `json:"name"`
	// Claim is the UID of the claim that the record was written on.
	Claim types.UID `json:"claim"`
	// Download is the progress of the fetch. While Remove is set, its Waits and Failure are those of the removal.
	weights.Download
	// Polled is when a pod last gave news of its progress.
	Polled time.Time `json:"polled,omitzero"`

	// Complete says that all files are there and have been checked, since the time Fetched.
	Complete bool      `json:"complete,omitempty"`
	Fetched  time.Time `json:"fetched,omitzero"`
	// Checked is when the last pod that looked for the files was created.
	Checked time.Time `json:"checked,omitzero"`
	// Remove asks the leader to remove the files. The leader takes the request back if something uses them.
	Remove bool `json:"remove,omitempty"`

	// For has the revisions that waited for the last attempt. Its failure does not count against any later revision.
	For []string `json:"for,omitempty"`
	// Failures counts the attempts that have failed in a row, and RetryAt is when the next is due.
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	// Pod is the last pod whose outcome is in the record.
	Pod types.UID `json:"pod,omitempty"`

	// Node and Group are the node and the fsGroup of the pod that fetched the files, for the pod that removes them.
	Node  string `json:"node,omitempty"`
	Group int64  `json:"group,omitempty"`
}

// Encode gives the record as its annotation has it.
func (r *WeightsRecord) Encode() string {
	text, _ := json.Marshal(r) // Its times come from a clock or from JSON, so all of it marshals.
	return string(text)
}

// ForgetFailures lets the next attempt begin at once.
func (r *WeightsRecord) ForgetFailures() {
	r.Waits, r.Failure, r.Failures, r.RetryAt = "", "", 0, time.Time{}
}

// readWeightsRecord parses one annotation of a claim. It returns nil for anything but a sound record.
func readWeightsRecord(claim *corev1.PersistentVolumeClaim, key string) *WeightsRecord {
	var r WeightsRecord
	if !strings.HasPrefix(key, weightsRecordPrefix) || json.Unmarshal([]byte(claim.Annotations[key]), &r) != nil ||
		!r.isValid() || r.Key() != key || min(r.Done, r.Total, int64(r.Failures)) < 0 {
		return nil
	}
	if r.Claim != claim.UID {
		// The claim was made from another's manifest, as by a restore. Whether its volume has the files is not known.
		return &WeightsRecord{
			WeightsPlace: r.WeightsPlace, Name: r.Name, Claim: claim.UID, Download: weights.Download{Total: r.Total},
			Group: r.Group,
		}
	}
	return &r
}

// WeightsRecordOf returns a claim's record of one place, or nil if it has none. The claim may be nil.
func WeightsRecordOf(claim *corev1.PersistentVolumeClaim, place WeightsPlace) *WeightsRecord {
	if claim == nil {
		return nil
	}
	return readWeightsRecord(claim, place.Key())
}

// WeightsRecords lists a claim's records, in no order.
func WeightsRecords(claim *corev1.PersistentVolumeClaim) (records []*WeightsRecord) {
	for key := range claim.Annotations {
		if record := readWeightsRecord(claim, key); record != nil {
			records = append(records, record)
		}
	}
	return records
}

// FetchesWeights tells whether the function has weights to fetch. Nothing reads them in a simulated pod.
func (f *Function) FetchesWeights() bool { return f.Server.Weights != nil && !Simulated(f.Object) }

// WeightsPlace says where on its cache's claim the weights are of a function that FetchesWeights.
func (f *Function) WeightsPlace() WeightsPlace {
	// The model's folder is named by the ID, which spares each pass a hash of the list of files.
	return WeightsPlace{Cache: f.Server.Cache.Path, ID: path.Base(f.Server.Model.Path)}
}

// Download says how far the weights of a function that FetchesWeights have got, by the record on its cache's claim.
// It returns nil once they are complete.
func (f *Function) Download(claim *corev1.PersistentVolumeClaim) *weights.Download {
	record := WeightsRecordOf(claim, f.WeightsPlace())
	switch {
	case record == nil || record.Remove && !record.Complete:
		return &weights.Download{Total: f.Server.Weights.Size()}
	case record.Complete:
		return nil
	case !slices.Contains(record.For, f.Revision):
		record.Failure = ""
	}
	return &record.Download
}
