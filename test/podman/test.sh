#!/usr/bin/env bash
# Run this folder's tests against Debian's Podman. Arguments go to "go test".
# Podman gets storage and a network namespace of its own, so the machine's containers and firewall are left alone.
set -euo pipefail
cd "$(dirname "$0")/../.."
((EUID == 0)) || { echo "The Podman tests need root on Debian 12." >&2; exit 1; }
scripts/debian podman runc containernetworking-plugins iptables iproute2 docker-registry
go mod download

dir=$(mktemp -d)
trap 'rm -rf --one-file-system "$dir"' EXIT
export CONTAINERS_CONF=$dir/containers.conf CONTAINERS_STORAGE_CONF=$dir/storage.conf PATH=$PATH:/usr/sbin:/sbin
export CONTAINERS_REGISTRIES_CONF=$dir/registries.conf REGISTRY_AUTH_FILE=$dir/auth.json
echo '{}' >"$REGISTRY_AUTH_FILE"
cat >"$CONTAINERS_REGISTRIES_CONF" <<END
[[registry]]
location = "127.0.0.1:5000"
insecure = true
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "vfs"
graphroot = "$dir/storage"
runroot = "$dir/run"
END
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[network]
network_backend = "cni"
network_config_dir = "$dir/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
tmp_dir = "$dir/tmp"
END

mkdir "$dir/root"
CGO_ENABLED=0 go build -ldflags '-s -w' -o "$dir/root/app" ./test/testfn
# shellcheck disable=SC2016 # The inner shell expands them.
unshare --net --mount bash -euc '
  ip link set lo up
  tar -C "$1/root" -c . | podman import -q --change "ENTRYPOINT [\"/app\"]" - localhost/testfn:1 >/dev/null
  trap "podman rm --all --force --time 0 >/dev/null" EXIT
  FAAS_SLICE_TEST_FUNCTION=$1/root/app go test -race -tags podman -count 1 -timeout 20m "${@:2}" ./test/podman
' bash "$dir" "$@"
