# shellcheck shell=bash disable=SC2034
# What the scripts of the test cluster share. Each node has its own kubelet, containerd and namespaces;
# there is no route out and no cluster DNS.
set -euo pipefail

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
CACHE=$(realpath -m "${CLUSTER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faas-slice/rig}")
STATE=$(realpath -m "${CLUSTER_STATE:-${TMPDIR:-/tmp}/faas-slice-cluster}")
CGROUP=faas-slice-$(cksum <<<"$STATE" | cut -d' ' -f1)
export PATH=$CACHE/bin:$PATH:/usr/sbin:/sbin

die() { echo "${0##*/}: $*" >&2; exit 1; }
((EUID == 0)) || die "must run as root"

# retry SECONDS COMMAND...: repeat a command until it succeeds.
retry() {
  local end=$((SECONDS + $1)) out
  until out=$("${@:2}" 2>&1); do
    ((SECONDS < end)) || die "timed out on '${*:2}': $out (logs: $STATE/log)"
    sleep 0.3
  done
}

# A "machine" (control, node1, ...) is a set of namespaces held by one init process.
# Its start time is recorded beside its pid, so a reused pid is never mistaken for it.
started() { awk '$3 != "Z" {print $22}' "/proc/$1/stat" 2>/dev/null; }
pid_of() {
  local pid since
  [[ -f $STATE/pid/$1 ]] && read -r pid since <"$STATE/pid/$1" &&
    [[ -n $since && $(started "$pid") == "$since" ]] && echo "$pid"
}
on() {
  local pid
  pid=$(pid_of "$1") || die "$1 is not running (state: $STATE)"
  nsenter --target "$pid" --net --mount --uts --ipc --pid "${@:2}"
}
# daemon MACHINE COMMAND...: start a process that lives as long as the machine.
daemon() { on "$1" setsid --fork "${@:2}" &>"$STATE/log/$1-$2.log" </dev/null; }
nodes() { [[ -f $STATE/nodes ]] || die "no cluster in $STATE; run up.sh"; cat "$STATE/nodes"; }
# builder ARGUMENT...: buildah, with its images kept in the cluster's state.
builder() { BUILDAH_ISOLATION=chroot buildah --root "$STATE/images" --runroot "$STATE/images-run" --storage-driver vfs "$@"; }
# load NAME:TAG: put one of those images on every node.
load() {
  rm -f "$STATE/image.tar"
  builder push -q "$1" "docker-archive:$STATE/image.tar:$1"
  for node in $(nodes); do on "$node" ctr -n k8s.io images import "$STATE/image.tar" >/dev/null; done
}
kube() { "$STATE/run" kubectl "$@"; }
