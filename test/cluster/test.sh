#!/usr/bin/env bash
# Start a two-node cluster with real kubelets, run this folder's tests in it, and take it down.
# Arguments go to "go test". With KEEP_CLUSTER=1 the cluster stays up, and the next run uses it again.
# With -short, a few quick tests run, and the programs that only the others need are not built.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
if ((EUID != 0)) || [[ ! -d /sys/fs/cgroup/memory ]] || ! hash apt-get micromamba; then
  echo "The cluster tests need root on Debian 12, cgroup v1, micromamba on PATH, 2 GiB of memory and 5 GiB of disk." >&2
  exit 1
fi
source "$(dirname "$0")/rig/lib.sh"
cd "$HERE/../../.."

for argument; do
  if [[ $argument == -short ]]; then export CLUSTER_SHORT=1; fi
done

finish() {
  local status=$?
  if ((status != 0)); then tail -n 20 "$STATE"/node*/log/pods/faas-slice_*/*/*.log >&2 || true; fi
  [[ -n ${KEEP_CLUSTER:-} ]] || "$HERE/down.sh"
  exit "$status"
}

"$HERE/install.sh"
trap finish EXIT
if [[ -z ${KEEP_CLUSTER:-} ]] || ! pid_of control >/dev/null; then
  "$HERE/down.sh"
  "$HERE/up.sh" 2
fi
if [[ -z ${CLUSTER_SHORT:-} ]]; then "$HERE/metrics.sh"; fi

# A new tag each time makes a kept cluster run the new code.
export FAAS_SLICE_TEST_TAG=t$EPOCHSECONDS CLUSTER_STATE=$STATE
export FAAS_SLICE_TEST_BINARY=$STATE/faas-slice
"$HERE/dockerfile.sh" "faas-slice.test/faas-slice:$FAAS_SLICE_TEST_TAG" "$FAAS_SLICE_TEST_BINARY"
CGO_ENABLED=0 go build -ldflags '-s -w' -o "$STATE/testfn" ./test/testfn
"$HERE/image.sh" "localhost/testfn:$FAAS_SLICE_TEST_TAG" "$STATE/testfn"
go test -race -tags cluster -count 1 -timeout 70m -exec "$HERE/run.sh" ./test/cluster "$@"
