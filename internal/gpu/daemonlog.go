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

// quotedLogLines is how many of the last lines of the MPS daemon's log are quoted in an error message.
const quotedLogLines = 3

var (
	// logPrefix matches the time and the source with which the daemon and its server begin each line.
	logPrefix = regexp.MustCompile(`^\[[^\]]*\] `)
	// routineLine matches log lines that are not worth quoting. Commands and their replies are filtered out separately.
	routineLine = regexp.MustCompile(
		`^(Accepting connection|User did not send valid credentials|Removed Shm file|To connect CUDA)`)
	// serverExitLine matches the exit of an MPS server, and captures its PID and its exit status.
	serverExitLine = regexp.MustCompile(`^Server (\d+) exited with status (\d+)`)
	// successfulStart matches the start of a daemon or of a working server, after which an earlier server's failure no
	// longer matters.
	successfulStart = regexp.MustCompile(`^(NEW SERVER \d+: Ready|Starting control daemon)`)
)

// LogFile returns the path of the file that receives the daemon's output.
func (d Daemon) LogFile() string { return filepath.Join(d.Logs(), "control.log") }

// OpenLog opens LogFile for a daemon to append to.
func (d Daemon) OpenLog() (*os.File, error) {
	return os.OpenFile(d.LogFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// LastLogLines returns at most limit of the last events in the daemon's log, without their timestamps. It leaves out
// the commands that faas-slice has sent, which make up most of the log.
func (d Daemon) LastLogLines(limit int) []string {
	events := d.logEvents()
	return events[max(len(events)-limit, 0):]
}

// logEvents returns the events at the end of the log, the oldest first. It skips each command and its reply, which the
// daemon logs between the lines "NEW UI" and "UI closed".
func (d Daemon) logEvents() (events []string) {
	inCommand := false
	for line := range strings.Lines(d.logTail()) {
		text := strings.TrimSpace(logPrefix.ReplaceAllString(line, ""))
		switch {
		case text == "NEW UI":
			inCommand = true
		case text == "UI closed":
			inCommand = false
		case serverExitLine.MatchString(text), successfulStart.MatchString(text), text == noDaemonMessage:
			// A daemon that exited during a command never logged "UI closed".
			inCommand = false
			events = append(events, text)
		case text != "" && !inCommand && !routineLine.MatchString(text):
			events = append(events, text)
		}
	}
	return events
}

// logTail returns the end of the log. The log only adds detail to an error, so an unreadable log counts as empty.
func (d Daemon) logTail() string {
	const maxBytes = 256 << 10
	file, err := os.Open(d.LogFile())
	if err != nil {
		return ""
	}
	defer file.Close()
	// Seek fails for a shorter file, which is then read from its start.
	_, seekErr := file.Seek(-maxBytes, io.SeekEnd)
	data, err := io.ReadAll(file)
	if err != nil {
		return ""
	}
	if seekErr != nil {
		return string(data)
	}
	// The tail may begin in the middle of a command's reply.
	_, afterFirstCommand, _ := strings.Cut(string(data), "UI closed\n")
	return afterFirstCommand
}

// lastFailedServerPID returns the PID of the MPS server that last exited with an error. It returns "" if no server has
// failed, or if a daemon or server has started successfully since.
func (d Daemon) lastFailedServerPID() string {
	for _, event := range slices.Backward(d.logEvents()) {
		if successfulStart.MatchString(event) {
			return ""
		}
		if exit := serverExitLine.FindStringSubmatch(event); exit != nil && exit[2] != "0" {
			return exit[1]
		}
	}
	return ""
}

// logExcerpt returns a clause that quotes the end of the log, to append to an error message. It returns "" if the log
// is empty.
func (d Daemon) logExcerpt() string {
	lines := d.LastLogLines(quotedLogLines)
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s ends with %q", d.LogFile(), strings.Join(lines, " / "))
}

// trimLogs empties each log file that has grown large. The daemon logs every command, and the logs are usually under
// /run, which is kept in memory.
func (d Daemon) trimLogs() {
	const maxBytes = 4 << 20
	// Errors are ignored, because the supervisor calls trimLogs again in a minute.
	logs, _ := os.ReadDir(d.Logs())
	for _, entry := range logs {
		if info, err := entry.Info(); err == nil && info.Size() > maxBytes {
			_ = os.Truncate(filepath.Join(d.Logs(), entry.Name()), 0)
		}
	}
}
