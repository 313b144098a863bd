package soak

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// faulty is the function that misbehaves on request. No action touches it, so only a provider's kill changes its process.
var faulty = model{name: "faulty", settings: []string{"com.openfaas.scale.max=1"}}

// fault is trouble that checks its own outcome. The load goes on beside it, and must not notice.
type fault struct {
	name  string
	cause func()
}

// faults lists those that this back end has, and that -faults selects.
func (r *run) faults() []fault {
	all := []fault{
		{"YAML bombs", r.sendYAMLBombs}, {"large bodies", r.sendLargeBodies}, {"floods of log lines", r.floodLogs},
		{"closes after a 5xx", r.closeAfter5xx}, {"offers of h2c", r.offerH2C}, {"interim replies", r.askForHints},
		{"closed ports", r.closePort}, {"changes of password", r.changePassword},
	}
	if r.Machine != nil {
		all = append(all, r.machineFaults()...)
	}
	selected, err := regexp.Compile(*onlyFaults)
	harness.Must(r.t, err)
	return slices.DeleteFunc(all, func(f fault) bool { return !selected.MatchString(f.name) })
}

// causeFault causes the next fault. All have their turn before any comes again.
func (r *run) causeFault(random *rand.Rand) {
	if len(r.nextFaults) == 0 {
		r.nextFaults = r.faults()
	}
	if len(r.nextFaults) == 0 {
		return
	}
	i := random.IntN(len(r.nextFaults))
	f := r.nextFaults[i]
	r.nextFaults = slices.Delete(r.nextFaults, i, i+1)
	r.t.Logf("%s %s", time.Now().Format(time.TimeOnly), f.name)
	f.cause()
	r.done[f.name]++
}

// missingFaults names the faults that have not been caused yet.
func (r *run) missingFaults() (names []string) {
	for _, f := range r.faults() {
		if r.done[f.name] == 0 {
			names = append(names, f.name)
		}
	}
	return names
}

// atOnce sends a request so many times at once, and checks each reply.
func (r *run) atOnce(times int, method, path, body string, isRight func(harness.Response, error) bool) {
	var calls sync.WaitGroup
	var complain sync.Once
	for range times {
		request := r.Request(r.t, method, path, body)
		calls.Go(func() {
			if response, err := harness.Send(request); !isRight(response, err) {
				complain.Do(func() { r.t.Errorf("%s gave %d %.300q, %v", path, response.Status, response.Body, err) })
			}
		})
	}
	calls.Wait()
}

// expect checks the status and the body of one call to a function.
func (r *run) expect(target string, status int, body string) {
	if response := r.Do(r.t, http.MethodPost, "/function/"+target, ""); response.Status != status || response.Body != body {
		r.t.Errorf("%s gave %+v", target, response)
	}
}

func (r *run) sendYAMLBombs() {
	bomb := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 300) + "]\n"
	r.atOnce(1, http.MethodPut, "/system/groups", bomb, func(response harness.Response, _ error) bool {
		return response.Status == http.StatusBadRequest && strings.Contains(response.Body, "alias")
	})
}

// sendLargeBodies sends more than the budget for bodies. Each must arrive whole, or be refused in the name of a flag.
func (r *run) sendLargeBodies() {
	const size = 1 << 20
	path := "/function/" + faulty.name + "/soak/hold?seconds=1"
	r.atOnce(100, http.MethodPost, path, strings.Repeat("x", size), func(response harness.Response, _ error) bool {
		return response.Body == strconv.Itoa(size) || isRefusal(response.Status) && strings.Contains(response.Body, "--")
	})
}

func isRefusal(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// floodLogs prints less than the 10 MiB at which a kubelet rotates a log, and checks that the log still takes lines.
func (r *run) floodLogs() {
	r.expect(faulty.name+"/soak/flood?lines=2000", http.StatusOK, "")
	last := strconv.FormatInt(time.Now().UnixNano(), 10)
	harness.Eventually(r.t, func() error {
		r.expect(faulty.name+"/print?line="+last, http.StatusOK, "")
		return harness.Contains(fmt.Sprintf("%.200v", r.Logs(r.t, "tail=5&name="+faulty.name)), last)
	})
}

func (r *run) closeAfter5xx() {
	for range 10 {
		r.expect(faulty.name+"/soak/raise", http.StatusInternalServerError, "raised")
		r.expect(faulty.name+"/instant", http.StatusOK, "ok\n")
	}
}

func (r *run) offerH2C() {
	request := r.Request(r.t, http.MethodPost, "/function/"+faulty.name, "abc")
	request.Header.Set("Connection", "Upgrade, HTTP2-Settings")
	request.Header.Set("Upgrade", "h2c")
	request.Header.Set("HTTP2-Settings", "AAMAAABk")
	response, err := harness.Send(request)
	if err != nil || !strings.Contains(response.Body, `:"abc"`) || strings.Contains(response.Body, `"h2c"`) {
		r.t.Errorf("the replica should get the body and not the offer: %+v, %v", response, err)
	}
}

func (r *run) askForHints() {
	var interim []int
	trace := &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
		interim = append(interim, status)
		return nil
	}}
	request := r.Request(r.t, http.MethodGet, "/function/"+faulty.name+"/soak/hints", "")
	response, err := harness.Send(request.WithContext(httptrace.WithClientTrace(r.t.Context(), trace)))
	if err != nil || response.Body != "done" || !slices.Equal(interim, []int{http.StatusProcessing, http.StatusEarlyHints}) {
		r.t.Errorf("the replies were %v, and then %+v, %v", interim, response, err)
	}
}

// deployForFault deploys a function for one fault, so that no fault inherits another's back-off.
func (r *run) deployForFault(prefix string) (name string) {
	r.deployed++
	name = fmt.Sprint(prefix, "-", r.deployed)
	r.MustDeploy(r.t, r.Function(name, faulty.settings...))
	r.AwaitReady(r.t, name, 1)
	return name
}

func (r *run) withFunction(prefix string, use func(name string)) {
	name := r.deployForFault(prefix)
	use(name)
	harness.Must(r.t, r.DeleteFunction(r.t.Context(), name, ""))
}

// closePort does not wait for the restart, which takes up to half a minute, so the next actions meet a closed port.
func (r *run) closePort() {
	r.awaitPort()
	name := r.deployForFault("closer")
	if response := r.Do(r.t, http.MethodPost, "/function/"+name+"/soak/close-port", ""); response.Status != http.StatusBadGateway {
		r.t.Errorf("the call that closes the port gave %+v", response)
	}
	r.awaitPort = sync.OnceFunc(func() {
		harness.Eventually(r.t, func() error {
			_, err := r.TryCall(r.t.Context(), name)
			return err
		})
		harness.Must(r.t, r.DeleteFunction(r.t.Context(), name, ""))
	})
}

func (r *run) changePassword() {
	const other = "the-soak's-other-password"
	r.ChangePassword(r.Password, other)
	r.ChangePassword(other, r.Password)
}
