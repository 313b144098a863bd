#!/usr/bin/env bash
# Build the cluster's programs that no package has, into $CLUSTER_CACHE. Finished ones are skipped, and a second run waits for the first.
# With CLUSTER_SHORT=1, it builds only those that "test.sh -short" needs.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"
command -v go >/dev/null || die "go (1.24 or later) must be on PATH"
mkdir -p "$CACHE"/{bin,etcd}
cd "$CACHE"
export CGO_ENABLED=0 GOWORK=off
exec {lock}>build.lock
flock "$lock"

# tool PACKAGE VERSION: build a Go program into the cache, once.
tool() {
  local name=${1##*/}
  [[ ! -e $CACHE/bin/$name ]] || return 0
  mkdir -p "$CACHE/$name"
  printf 'module %s\ngo 1.24\n' "$name" >"$CACHE/$name/go.mod"
  go get -C "$CACHE/$name" -tool "$1@$2"
  go build -C "$CACHE/$name" -buildvcs=false -ldflags '-s -w' -o "$CACHE/bin/$name" "$1"
}

# Debian's etcd 3.4 cannot serve client-go's streaming lists.
# "go install" refuses etcd's module because of its replace directives, hence the wrapper.
if [[ ! -e bin/etcd ]]; then
  printf 'module etcd\ngo 1.24\nrequire go.etcd.io/etcd/server/v3 v3.6.18\n' >etcd/go.mod
  printf '%s\n' 'package main' 'import ("os"; "go.etcd.io/etcd/server/v3/etcdmain")' \
    'func main() { etcdmain.Main(os.Args) }' >etcd/main.go
  go build -C etcd -mod=mod -buildvcs=false -o "$CACHE/bin/etcd" .
fi

go build -o bin/pause "$HERE/pause.go"
[[ -z ${CLUSTER_SHORT:-} ]] || exit 0

tool sigs.k8s.io/metrics-server/cmd/metrics-server v0.8.1

# kwok has no behaviour of its own; its module ships the stages that make nodes and pods ready at once.
tool sigs.k8s.io/kwok/cmd/kwok v0.8.0
if [[ ! -s kwok/stages.yaml ]]; then
  go mod download -C kwok sigs.k8s.io/kwok
  stages=$(go list -C kwok -m -f '{{.Dir}}' sigs.k8s.io/kwok)/kustomize/stage
  awk 'FNR == 1 {print "---"} 1' "$stages"/node/{fast,heartbeat-with-lease}/node-*.yaml "$stages"/pod/fast/pod-*.yaml >kwok/stages.new
  mv kwok/stages.{new,yaml}
fi
