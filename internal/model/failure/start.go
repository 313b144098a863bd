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

// Pulling is what a replica is doing until its image is there.
const Pulling = "its image is being pulled"

var denied = regexp.MustCompile(`(?i)unauthori[sz]ed|authoriz|authenticat|denied|forbidden|credentials|username/password`)

// NoPull is an image that is not here and cannot be fetched. Said is the runtime's error, and login the back end's way to give a password.
func NoPull(said, login string) Failure {
	if denied.MatchString(said) {
		return Failure{Pull, fmt.Sprintf("the registry refuses to give its image; check the image's name, and %s: %s", login, Excerpt(said))}
	}
	return Failure{Pull, "its image cannot be pulled; check its name, that it was pushed, and that its registry answers: " + Excerpt(said)}
}

// Stale is the note on a replica that runs in spite of a failed pull.
func Stale(said string) string {
	return "it may run an older copy of its image, as the pull failed; deploy again to pull it: " + Excerpt(said)
}

// NoCommand is a program that could not be run. Said is the error.
func NoCommand(said string) Failure {
	return Failure{Command, fmt.Sprintf("its command is missing or cannot be run; check %s, fprocess or the image's own: %s", function.KeyCommand, Excerpt(said))}
}

// Unhealthy is a replica that was ended for its health probe. Said, where known, is how that last went.
func Unhealthy(f *function.Function, said string) Failure {
	text := "it failed its health probe"
	if probe := f.Health; probe != nil {
		text += fmt.Sprintf(" %d times", probe.Failures)
	}
	return Failure{Health, strings.TrimSuffix(text+": "+Excerpt(said), ": ")}
}

// NextLook says how long after now a start that has taken so long is looked into again.
func NextLook(taken time.Duration) time.Duration {
	return min(max(taken/2, 2*time.Second), 15*time.Second)
}

// Sockets is where a replica that is not ready takes connections.
type Sockets struct {
	// Port is where calls go.
	Port int
	// Listening is empty where none was seen.
	Listening []netip.AddrPort
	// Hidden says that the replica's sockets cannot be seen.
	Hidden bool
	// Answer is the HTTP status that its ready path last gave, or 0.
	Answer int
}

// Open tells whether anything listens on the port.
func (s Sockets) Open() bool {
	return slices.ContainsFunc(s.Listening, func(at netip.AddrPort) bool { return int(at.Port()) == s.Port })
}

// OpenToOutside tells whether anything listens on the port at an address that can be reached from outside its container.
func (s Sockets) OpenToOutside() bool {
	return slices.ContainsFunc(s.Listening, func(at netip.AddrPort) bool { return int(at.Port()) == s.Port && !at.Addr().IsLoopback() })
}

// Hint says what keeps the replica from being ready, or gives "".
func (s Sockets) Hint(f *function.Function) string {
	if s.Answer != 0 {
		return fmt.Sprint(f.Ready.Path, " answers ", s.Answer)
	}
	if s.Hidden {
		return fmt.Sprintf("nothing answers on port %d yet; once it has loaded, it must listen there on 0.0.0.0", s.Port)
	}
	return s.astray(f)
}

// astray says why calls would miss the replica's server, or gives "".
func (s Sockets) astray(f *function.Function) string {
	// A server's processes talk to each other on ports that the kernel picks.
	const firstEphemeral = 32768
	var others []string
	var unreachable netip.AddrPort
	for _, at := range s.Listening {
		switch {
		case int(at.Port()) != s.Port:
			if at.Port() < firstEphemeral {
				others = append(others, strconv.Itoa(int(at.Port())))
			}
		case at.Addr().IsLoopback() && !f.OnHost():
			unreachable = at
		default:
			return ""
		}
	}
	ports := strings.Join(slices.Compact(others), ", ")
	switch {
	case unreachable.IsValid():
		return fmt.Sprintf("it listens on %s, which nothing outside its container can reach; have it listen on 0.0.0.0", unreachable)
	case ports == "":
		return ""
	case f.OnHost():
		return fmt.Sprintf("it listens on port %s and not on $port; pass it $(port) in %s", ports, function.KeyArgs)
	}
	return fmt.Sprintf("it listens on port %s and not on %d; set %s to the one that serves HTTP", ports, s.Port, function.KeyPort)
}

// NeverReady is a replica whose start timeout has passed.
func NeverReady(f *function.Function, s Sockets) Failure {
	late := fmt.Sprintf("it was not ready within %s", f.StartTimeout)
	longer := "raise " + function.KeyStartTimeout + " if it needs longer"
	if astray := s.astray(f); astray != "" {
		return Failure{Port, late + ", as " + astray + ", or else " + longer}
	}
	var lack string
	switch {
	case s.Answer != 0:
		lack = s.Hint(f)
	case s.Hidden:
		lack = fmt.Sprintf("nothing answered on port %d; have it listen on 0.0.0.0, and check %s", s.Port, function.KeyPort)
	case s.Open() && f.Ready.Path != "":
		lack = f.Ready.Path + " did not answer with success"
	case f.OnHost():
		lack = "nothing listened on $port"
	case s.Open():
		lack = fmt.Sprintf("it listens on port %d, but no connection reached it; see that its machine's firewall lets them through", s.Port)
	default:
		lack = fmt.Sprint("nothing listened on port ", s.Port)
	}
	return Failure{StartTimeout, late + ": " + lack + "; " + longer}
}
