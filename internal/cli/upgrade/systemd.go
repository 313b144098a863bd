package upgrade

import (
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// tellSystemd does nothing unless systemd has started this process. A message that cannot be sent is dropped, since the
// provider can serve without.
func tellSystemd(lines ...string) { _, _ = daemon.SdNotify(false, strings.Join(lines, "\n")) }

// tellSystemdReady also sets the line that "systemctl status" shows.
func tellSystemdReady(status string) {
	tellSystemd(daemon.SdNotifyReady, "STATUS="+strings.ReplaceAll(status, "\n", "; "))
}

func tellSystemdReloading() { tellSystemd(daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec()) }

func tellSystemdStopping() { tellSystemd(daemon.SdNotifyStopping) }

func tellSystemdAlive() { tellSystemd(daemon.SdNotifyWatchdog) }

// watchdogTicks ticks often enough for systemd's watchdog that a few ticks may be missed. Without a watchdog it never ticks.
func watchdogTicks() <-chan time.Time {
	timeout, _ := daemon.SdWatchdogEnabled(false) // A variable that cannot be read is not systemd's.
	return time.Tick(timeout / 5)
}
