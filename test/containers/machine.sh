#!/usr/bin/env bash
# Usage: machine.sh TEST_BINARY ARGUMENT... test.sh runs this as the first process of new network, mount and PID namespaces.
# It sets them up as a workstation with one container engine and the image localhost/testfn:1, and runs the tests there.
set -euo pipefail
dir=$FAAS_SLICE_TEST_BINARIES engine=$FAAS_SLICE_TEST_ENGINE
cp "$1" "$dir/tests"
cd "$dir"
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY DOCKER_HOST DOCKER_CONFIG XDG_{CACHE,CONFIG,DATA}_HOME

# What is written to these folders ends with the namespace.
mkdir -p etc/{upper,work} home
mount -t overlay -o lowerdir=/etc,upperdir=etc/upper,workdir=etc/work overlay /etc
for folder in /run /var/lib/cni /var/lib/containers; do
  if [[ -d $folder ]]; then mount -t tmpfs -o mode=755 tmpfs "$folder"; fi
done
mount --make-rshared /

# Another machine on the same network, 198.51.100.2, runs the test function and has a route to all of this one's addresses.
ip link set lo up
ip netns add elsewhere
ip link add lan type veth peer name lan netns elsewhere
ip -batch - <<<$'address add 198.51.100.1/24 dev lan\nlink set lan up'
ip -netns elsewhere -batch - <<<$'address add 198.51.100.2/24 dev lan\nlink set lan up\nroute add default via 198.51.100.1'
ip netns exec elsewhere ./testfn >/dev/null &

export HOME=$dir/home XDG_RUNTIME_DIR=/run/user REGISTRY_AUTH_FILE=$dir/home/auth.json
mkdir -m 700 "$XDG_RUNTIME_DIR"
echo '{}' >"$REGISTRY_AUTH_FILE"
as_provider=()
group=root
if [[ $FAAS_SLICE_TEST_USER == user ]]; then
  useradd --no-log-init --no-create-home --home-dir "$HOME" --user-group tester
  chown -R tester: "$HOME" "$XDG_RUNTIME_DIR"
  as_provider=(setpriv --reuid tester --regid tester --clear-groups)
  group=tester
fi

start_docker() {
  mkdir docker
  mount --bind "$DOCKER_FILES" docker
  export PATH=$dir/docker/usr/bin:$dir/docker/usr/sbin:$PATH
  # Docker runs this hook for a container that asks for GPUs. It fails as NVIDIA's does where the driver is missing.
  mkdir hooks
  cat >hooks/nvidia-container-runtime-hook <<'END'
#!/bin/sh
echo "Auto-detected mode as 'legacy'" >&2
echo "nvidia-container-cli: initialization error: load library failed: libnvidia-ml.so.1: cannot open shared object file: no such file or directory" >&2
exit 1
END
  chmod +x hooks/*
  echo '{}' >daemon.json
  PATH=$dir/hooks:$PATH dockerd --config-file daemon.json --storage-driver vfs --data-root "$dir/storage" --group "$group" --oom-score-adjust 0 &>dockerd.log &
  until docker version &>/dev/null; do
    ((SECONDS < 90)) || { tail -n 20 dockerd.log >&2; exit 1; }
    sleep 0.2
  done
}

set_up_podman() {
  # Rootless Podman's network needs this device, which a workstation opens to all users.
  mount -t tmpfs tmpfs /dev/net
  mknod -m 666 /dev/net/tun c 10 200
  export CONTAINERS_CONF=$dir/containers.conf CONTAINERS_STORAGE_CONF=$dir/storage.conf CONTAINERS_REGISTRIES_CONF=$dir/registries.conf
  cat >"$CONTAINERS_REGISTRIES_CONF" <<END
[[registry]]
location = "127.0.0.1:5000"
insecure = true
END
  cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "vfs"
graphroot = "$HOME/storage"
runroot = "$XDG_RUNTIME_DIR/storage"
END
  cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
log_driver = "k8s-file"
[network]
network_backend = "cni"
network_config_dir = "$HOME/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
tmp_dir = "$XDG_RUNTIME_DIR/tmp"
END
}

if [[ $engine == docker ]]; then start_docker; else set_up_podman; fi
tar --create --transform s/testfn/app/ testfn | "${as_provider[@]}" "$engine" import --change 'ENTRYPOINT ["/app"]' - localhost/testfn:1 &>import.log ||
  { cat import.log >&2; exit 1; }

# Removing the containers also removes their control groups, which belong to no namespace.
remove_containers() { "${as_provider[@]}" "$engine" ps --all --quiet | xargs --no-run-if-empty "${as_provider[@]}" "$engine" rm --force >/dev/null; }
trap remove_containers EXIT
"${as_provider[@]}" ./tests "${@:2}"
