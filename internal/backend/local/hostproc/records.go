package hostproc

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// A command must start even when the disk is full or read-only, so errors in writing and removing records are ignored.
// Without its record, a leftover process is still found by its tag or its environment, and a stale record is verified.

// sessionRecord is the file that identifies one command's session. A PID alone may be reused, so the record also has
// the boot's ID and the start time of the session's leader.
type sessionRecord struct {
	Mark  string `json:"mark"`
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

func (t *Tracker) recordPath(session int) string { return filepath.Join(t.dir, strconv.Itoa(session)) }

// saveRecord records the session that the process with this PID leads.
func (t *Tracker) saveRecord(pid int, mark string) {
	leader, _ := readStat(pid) // A leader that has exited already needs no start time.
	data, _ := json.Marshal(sessionRecord{Mark: mark, Boot: t.bootID, PID: pid, Start: leader.Starttime})
	_ = os.MkdirAll(t.dir, 0o700)
	_ = os.WriteFile(t.recordPath(pid), data, 0o600)
}

func (t *Tracker) deleteRecord(session int) { _ = os.Remove(t.recordPath(session)) }

func (t *Tracker) deleteRecords() { _ = os.RemoveAll(t.dir) }

// loadRecords adds the sessions in an earlier tracker's records to t.sessions, if they still run. It ignores a
// record that is unreadable, or is from another boot or another tracker ID.
func (t *Tracker) loadRecords(stats map[int]procfs.ProcStat) {
	records := map[int]sessionRecord{}
	files, _ := os.ReadDir(t.dir) // The directory does not exist at the first start.
	for _, file := range files {
		var record sessionRecord
		data, err := os.ReadFile(filepath.Join(t.dir, file.Name()))
		if err == nil && json.Unmarshal(data, &record) == nil && record.Boot == t.bootID && strings.HasPrefix(record.Mark, t.id+"/") {
			records[record.PID] = record
		}
	}
	// An unrelated session may have reused the ID since, so one of the session's members must be provably the tracker's.
	for pid, s := range stats {
		record, recorded := records[s.Session]
		if recorded && (pid == record.PID && s.Starttime == record.Start || t.taggedByThisID(s) || t.tagOf(s) == t.sharedTag()) {
			t.sessions[record.PID] = record.Mark
		}
	}
}

// sharedTag is the tag that all of a tracker's processes carry if a release without a keeper has started them.
func (t *Tracker) sharedTag() uint64 { return 1<<32 + uint64(crc32.ChecksumIEEE([]byte(t.id))) }
