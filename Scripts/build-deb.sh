#!/bin/sh
# Build the Debian package into the folder $1, from a copy of the sources so that the checkout stays clean.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1"
output=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# debhelper moves HOME, which would hide what has been built already.
export TIERCACHE_CACHE_DIR="${TIERCACHE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/tiercache}"

mkdir "$scratch/tiercache"
tar -C "$root" --exclude=./Build --exclude=./.git --exclude=__pycache__ -cf - . | tar -C "$scratch/tiercache" -xf -
cd "$scratch/tiercache"
# The build dependencies are Debian's Python modules, which another python3 on the PATH would not see.
env -u MAKEFLAGS -u PYTHONPATH PATH=/usr/sbin:/usr/bin:/sbin:/bin dpkg-buildpackage --build=binary --no-sign >&2
for package in "$scratch"/*.deb; do
  cp "$package" "$output"
  echo "$output/${package##*/}"
done
