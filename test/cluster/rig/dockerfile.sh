#!/usr/bin/env bash
# Usage: dockerfile.sh NAME:TAG [FILE]. Build the project's Dockerfile, load the image on every node, and copy its binary to FILE.
# Nothing can be pulled, so both of its base images are made here from this machine's files.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"
[[ $# == [12] ]] || die "usage: dockerfile.sh NAME:TAG [FILE]"
repo=$(realpath "$HERE/../../..")
roots=$(mktemp -d "$STATE/roots.XXXXXX")

# base NAME [CONFIG...]: make an image of $roots/NAME.
base() {
  local image
  image=$(builder from scratch)
  builder copy -q "$image" "$roots/$1" /
  builder config "${@:2}" "$image"
  builder commit -q --rm "$image" "localhost/$1" >/dev/null
}

# The base that ships has glibc and /tmp, and here nothing else.
install -d -m 1777 "$roots/base/tmp"
while read -r name arrow path _; do
  if [[ $arrow == '=>' ]]; then install -D "$path" "$roots/base/usr/lib/${name##*/}"; fi
  if [[ $name == /* ]]; then install -D "$name" "$roots/base$name"; fi
done < <(ldd /bin/true; echo "libresolv.so.2 => $(gcc -print-file-name=libresolv.so.2)")
base base

# The builder is empty, with this machine's /usr, Go and caches mounted into it.
mkdir -p "$roots/build"/{usr,tmp}
for dir in bin lib lib64; do ln -s "usr/$dir" "$roots/build/$dir"; done
install -Dm 644 /etc/ssl/certs/ca-certificates.crt "$roots/build/etc/ssl/certs/ca-certificates.crt"
base build --env PATH=/goroot/bin:/usr/bin --env GOMODCACHE="$(go env GOMODCACHE)" --env GOCACHE=/gocache --env GOPROXY=off
(cd "$repo" && go mod download)
builder build -q --pull-never --network none --tag "$1" \
  --build-arg BUILD_IMAGE=localhost/build --build-arg BASE_IMAGE=localhost/base \
  -v /usr:/usr:ro -v /etc/alternatives:/etc/alternatives:ro -v "$(go env GOROOT):/goroot:ro" \
  -v "$(go env GOMODCACHE):$(go env GOMODCACHE)" -v "$(go env GOCACHE):/gocache" "$repo" >/dev/null
load "$1"
if (($# == 2)); then
  container=$(builder from --pull-never "$1")
  install "$(builder mount "$container")/usr/local/bin/faas-slice" "$2"
  builder rm "$container" >/dev/null
fi
