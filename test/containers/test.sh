#!/usr/bin/env bash
# Usage: test.sh docker|podman root|user [ARGUMENT...]. Run this folder's tests against Debian's build of that engine,
# with the provider as root or as an ordinary user. The arguments go to "go test".
# The user is in Docker's group, and runs Podman rootless. All of it happens in namespaces of its own (see machine.sh),
# so this machine's containers, accounts and firewall are left alone.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ ${1:-}/${2:-} =~ ^(docker|podman)/(root|user)$ ]] || { echo "usage: test.sh docker|podman root|user [ARGUMENT...]" >&2; exit 2; }
((EUID == 0)) || { echo "The container tests need root on Debian 12." >&2; exit 1; }
export FAAS_SLICE_TEST_ENGINE=$1 FAAS_SLICE_TEST_USER=$2 PATH=$PATH:/usr/sbin:/sbin

scripts/debian runc iptables iproute2 docker-registry
if [[ $1 == docker ]]; then
  scripts/debian libdevmapper1.02.1
  DOCKER_FILES=$(scripts/unpack docker.io containerd)
  export DOCKER_FILES
else
  scripts/debian podman containernetworking-plugins slirp4netns uidmap
fi

# The user cannot read root's Go cache, so all programs are built first, into a folder that anybody can read.
FAAS_SLICE_TEST_BINARIES=$(mktemp -d)
export FAAS_SLICE_TEST_BINARIES
trap 'rm -rf --one-file-system "$FAAS_SLICE_TEST_BINARIES"' EXIT
chmod 755 "$FAAS_SLICE_TEST_BINARIES"
go build -race -buildvcs=false -ldflags '-s -w' -o "$FAAS_SLICE_TEST_BINARIES/faas-slice" .
CGO_ENABLED=0 go build -buildvcs=false -ldflags '-s -w' -o "$FAAS_SLICE_TEST_BINARIES/testfn" ./test/testfn
go test -race -tags containers -count 1 -timeout 20m \
  -exec "unshare --net --mount --pid --fork --kill-child --mount-proc '$PWD/test/containers/machine.sh'" ./test/containers "${@:3}"
