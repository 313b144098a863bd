package weights

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Download is how far the fetching of a version's weights has got.
type Download struct {
	// Done and Total are in bytes.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Waits, where set, says what the download waits for before it can go on, such as its pod's volume.
	Waits string `json:"waits,omitempty"`
	// Failure, where set, says why the last attempt failed, and what to do about it. Another attempt follows.
	Failure string `json:"failure,omitempty"`
}

// String gives the progress in a few words: "1.2 GiB of 4.0 GiB (30%)".
func (d Download) String() string {
	return fmt.Sprintf("%s of %s (%d%%)",
		humanize.IBytes(uint64(d.Done)), humanize.IBytes(uint64(d.Total)), int(100*float64(d.Done)/float64(max(d.Total, 1))))
}

// StoreTimeout bounds a request to /system/weights. To prune, a cluster has to start a pod for each model.
const StoreTimeout = 2 * time.Minute

// Stored is one model in a store, as /system/weights lists it.
type Stored struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Claim is "namespace/claim", with the cache's path if it has one. It is empty on one machine.
	Claim string `json:"claim,omitempty"`
	// Bytes is what the model has on the disk so far.
	Bytes int64 `json:"bytes"`
	// Complete says that all files are there and have been checked.
	Complete bool      `json:"complete"`
	Fetched  time.Time `json:"fetched,omitzero"`
	// UsedBy names the functions, as name.namespace, with a version or a replica that needs the model.
	UsedBy []string `json:"usedBy,omitempty"`
}
