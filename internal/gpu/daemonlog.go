package gpu

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// toldLines is how many of the log's last lines an error quotes.
const toldLines = 3

var (
	// logPrefix matches the time and the source with which the daemon and its server begin each line.
	logPrefix = regexp.MustCompile(`^\[[^\]]*\] `)
	// routine matches the lines that tell of no event, apart from the front end's commands and their replies.
	routine    = regexp.MustCompile(`^(Accepting connection|User did not send valid credentials|Removed Shm file|To connect CUDA)`)
	serverExit = regexp.MustCompile(`^Server (\d+) exited with status (\d+)`)
	// freshStart matches the lines after which an earlier server's failure is past.
	freshStart = regexp.MustCompile(`^(NEW SERVER \d+: Ready|Starting control daemon)`)
)

// LogFile is where the daemon's output is kept.
func (d Daemon) LogFile() string { return filepath.Join(d.Logs(), "control.log") }

// OpenLog opens LogFile for a daemon to append to.
func (d Daemon) OpenLog() (*os.File, error) {
	return os.OpenFile(d.LogFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// LastLogLines gives up to that many of the last events in the daemon's log, without their times.
// It leaves out our own questions, which make up most of the log.
func (d Daemon) LastLogLines(most int) []string {
	events := d.logEvents()
	return events[max(len(events)-most, 0):]
}

func (d Daemon) logEvents() (events []string) {
	inCommand := false
	for line := range strings.Lines(d.logTail()) {
		text := strings.TrimSpace(logPrefix.ReplaceAllString(line, ""))
		switch {
		case text == "NEW UI":
			inCommand = true
		case text == "UI closed":
			inCommand = false
		case serverExit.MatchString(text), freshStart.MatchString(text), text == noDaemon:
			// A daemon that ended during a command never closed it.
			inCommand = false
			events = append(events, text)
		case text != "" && !inCommand && !routine.MatchString(text):
			events = append(events, text)
		}
	}
	return events
}

// logTail gives the end of the log. The log only adds detail to an error, so one that cannot be read counts as empty.
func (d Daemon) logTail() string {
	const most = 256 << 10
	file, err := os.Open(d.LogFile())
	if err != nil {
		return ""
	}
	defer file.Close()
	// Seek fails for a shorter file, which is then read from its start.
	_, seekErr := file.Seek(-most, io.SeekEnd)
	data, err := io.ReadAll(file)
	if err != nil {
		return ""
	}
	if seekErr != nil {
		return string(data)
	}
	// The tail may begin in the middle of a command's reply.
	_, whole, _ := strings.Cut(string(data), "UI closed\n")
	return whole
}

// failedServer gives the PID of the server that last failed, or "" where none has or another has started well since.
func (d Daemon) failedServer() string {
	for _, event := range slices.Backward(d.logEvents()) {
		if freshStart.MatchString(event) {
			return ""
		}
		if exit := serverExit.FindStringSubmatch(event); exit != nil && exit[2] != "0" {
			return exit[1]
		}
	}
	return ""
}

// quoteLog gives a clause to end an error with, or "" where the log is empty.
func (d Daemon) quoteLog() string {
	lines := d.LastLogLines(toldLines)
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s ends with %q", d.LogFile(), strings.Join(lines, " / "))
}

// trimLogs empties a log that has grown large: the daemon logs every question, and /run is memory.
func (d Daemon) trimLogs() {
	const most = 4 << 20
	// What cannot be trimmed now is tried again in a minute.
	logs, _ := os.ReadDir(d.Logs())
	for _, entry := range logs {
		if info, err := entry.Info(); err == nil && info.Size() > most {
			_ = os.Truncate(filepath.Join(d.Logs(), entry.Name()), 0)
		}
	}
}
