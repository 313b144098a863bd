package failure

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Pulling is the status text of a replica whose image is still being pulled.
const Pulling = "its image is being pulled"

var accessDenied = regexp.MustCompile(
	`(?i)unauthori[sz]ed|authoriz|authenticat|denied|forbidden|credentials|username/password`)

// PullFailed returns the failure of a replica whose image is not on the machine and cannot be pulled. The message is the
// runtime's error, and login tells the user how to give registry credentials on this back end.
func PullFailed(message, login string) Failure {
	if accessDenied.MatchString(message) {
		return Failure{Pull, fmt.Sprintf("the registry refuses to give its image; check the image's name, and %s: %s",
			login, Excerpt(message))}
	}
	return Failure{Pull, "its image cannot be pulled; " +
		"check its name, that it was pushed, and that its registry answers: " + Excerpt(message)}
}

// StaleImageNote returns the status note for a replica that runs a cached image because the pull failed with that message.
func StaleImageNote(message string) string {
	return "it may run an older copy of its image, as the pull failed; deploy again to pull it: " + Excerpt(message)
}

// NoCommand returns the failure of a replica whose program could not be run, given the error's message.
func NoCommand(message string) Failure {
	return Failure{Command, fmt.Sprintf("its command is missing or cannot be run; "+
		"check %s, fprocess or the image's own: %s", function.KeyCommand, Excerpt(message))}
}

// Unhealthy returns the failure of a replica that was stopped for failing its health probe. The message is the last
// probe's error, or "" if that is not known.
func Unhealthy(f *function.Function, message string) Failure {
	text := "it failed its health probe"
	if probe := f.Health; probe != nil {
		text += fmt.Sprintf(" %d times", probe.Failures)
	}
	return Failure{Health, strings.TrimSuffix(text+": "+Excerpt(message), ": ")}
}

// Hanging returns the failure of a replica that answered no call for its call timeout, and then failed its probes. The
// message is the last probe's error.
func Hanging(callTimeout time.Duration, probes int, message string) Failure {
	return Failure{Hung, fmt.Sprintf("it hung: it answered no call for %s, and then failed %d probes: %s",
		callTimeout, probes, Excerpt(message))}
}

// ClosedPort returns the failure of a replica that was ready, and whose port has then been closed for so long.
func ClosedPort(closedFor time.Duration) Failure {
	return Failure{Hung, fmt.Sprintf("it closed its port, and ran on for %s without opening it again; see faas-cli logs", closedFor)}
}

// NextDiagnosisDelay returns how long to wait before diagnosing a slow start again, given how long the start has taken so far.
func NextDiagnosisDelay(elapsed time.Duration) time.Duration {
	return min(max(elapsed/2, 2*time.Second), 15*time.Second)
}

// Sockets describes the listening sockets of a replica that is not ready, in order to explain why it is not.
type Sockets struct {
	// Port is the port to which calls would be sent.
	Port int
	// Listening has the addresses on which the replica was seen to listen.
	Listening []netip.AddrPort
	// Hidden says that the back end cannot inspect the replica's sockets.
	Hidden bool
	// ReadyStatus is the HTTP status with which the readiness path last answered, or 0 if it has not answered.
	ReadyStatus int
}

// Open reports whether the replica listens on Port, at any address.
func (s Sockets) Open() bool {
	return slices.ContainsFunc(s.Listening, func(address netip.AddrPort) bool { return int(address.Port()) == s.Port })
}

// OpenToOutside reports whether the replica listens on Port at an address that can be reached from outside its
// container.
func (s Sockets) OpenToOutside() bool {
	return slices.ContainsFunc(s.Listening, func(address netip.AddrPort) bool {
		return int(address.Port()) == s.Port && !address.Addr().IsLoopback()
	})
}

// Hint returns what keeps the replica from being ready, or "" if nothing is known.
func (s Sockets) Hint(f *function.Function) string {
	if s.ReadyStatus != 0 {
		return fmt.Sprint(f.Ready.Path, " answers ", s.ReadyStatus)
	}
	if s.Hidden {
		return fmt.Sprintf("nothing answers on port %d yet; once it has loaded, it must listen there on 0.0.0.0", s.Port)
	}
	return s.listenMismatch(f)
}

// listenMismatch describes how the replica listens on the wrong port or address, or returns "" if it does not.
func (s Sockets) listenMismatch(f *function.Function) string {
	// Ephemeral ports are ignored, because a server's processes use them to talk to each other.
	const firstEphemeral = 32768
	var others []string
	var unreachable netip.AddrPort
	for _, address := range s.Listening {
		switch {
		case int(address.Port()) != s.Port:
			if address.Port() < firstEphemeral {
				others = append(others, strconv.Itoa(int(address.Port())))
			}
		case address.Addr().IsLoopback() && !f.OnHost():
			unreachable = address
		default:
			return ""
		}
	}
	ports := strings.Join(slices.Compact(others), ", ")
	switch {
	case unreachable.IsValid():
		return fmt.Sprintf("it listens on %s, which nothing outside its container can reach; have it listen on 0.0.0.0",
			unreachable)
	case ports == "":
		return ""
	case f.OnHost():
		return fmt.Sprintf("it listens on port %s and not on $port; pass it $(port) in %s", ports, function.KeyArgs)
	}
	return fmt.Sprintf("it listens on port %s and not on %d; set %s to the one that serves HTTP",
		ports, s.Port, function.KeyPort)
}

// NeverReady returns the failure of a replica that did not become ready within its start timeout.
func NeverReady(f *function.Function, s Sockets) Failure {
	timedOut := fmt.Sprintf("it was not ready within %s", f.StartTimeout)
	raiseTimeout := "raise " + function.KeyStartTimeout + " if it needs longer"
	if mismatch := s.listenMismatch(f); mismatch != "" {
		return Failure{Port, timedOut + ", as " + mismatch + ", or else " + raiseTimeout}
	}
	var detail string
	switch {
	case s.ReadyStatus != 0:
		detail = s.Hint(f)
	case s.Hidden:
		detail = fmt.Sprintf("nothing answered on port %d; have it listen on 0.0.0.0, and check %s",
			s.Port, function.KeyPort)
	case s.Open() && f.Ready.Path != "":
		detail = f.Ready.Path + " did not answer with success"
	case f.OnHost():
		detail = "nothing listened on $port"
	case s.Open():
		detail = fmt.Sprintf("it listens on port %d, but no connection reached it; "+
			"see that its machine's firewall lets them through", s.Port)
	default:
		detail = fmt.Sprint("nothing listened on port ", s.Port)
	}
	return Failure{StartTimeout, timedOut + ": " + detail + "; " + raiseTimeout}
}
