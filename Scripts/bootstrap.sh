#!/bin/sh
# Install what the named areas need (default: all of them). Does nothing, quickly, when it is already there.
#
# An area lists system packages in Conf/Packages/AREA.txt and pinned Python packages in Conf/Requirements/AREA.txt.
# Python packages go into Build/Venv, a link to an environment in the user's cache folder.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${TIERCACHE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/tiercache}

say() { echo "==> $*" >&2; }
die() {
  echo "bootstrap: $*" >&2
  exit 1
}

# Print the entries of the lists in Conf/$1 for the areas that follow.
entries() {
  folder=$root/Conf/$1
  shift
  [ $# -gt 0 ] || set -- '*'
  for area; do
    # shellcheck disable=SC2231 # the area may be a pattern
    for list in "$folder"/$area.txt; do
      if [ -f "$list" ]; then cat "$list" && echo; fi
    done
  done | LC_ALL=C sed 's/#.*//; s/[^[:graph:]]//g; /^$/d' | LC_ALL=C sort -u
}

missing_packages() {
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' |
    sed -n 's/^installed //p' | tr ',' '\n' | awk '{ print $1 }')
  entries Packages "$@" | grep -vxF "$installed" | xargs
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu. Install the equivalents of: $(entries Packages "$@" | xargs)"
    return
  fi
  missing=$(missing_packages "$@")
  [ -n "$missing" ] || return 0

  by_hand="As root, run: apt-get update && apt-get install $missing"
  sudo=
  if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null || die "system packages are missing, and there is no sudo. $by_hand"
    sudo=sudo
  fi
  say "Installing system packages: $missing"
  # One unreachable third-party source must not stop us; the install says whether the lists were enough.
  $sudo apt-get -qq update || say "Some package lists could not be updated"
  # shellcheck disable=SC2086 # one word per package
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=600 -o Dpkg::Use-Pty=0 \
    --no-install-recommends install $missing >&2 || die "the system packages could not be installed. $by_hand"
}

install_python_packages() {
  wanted=$(entries Requirements "$@")
  [ -n "$wanted" ] || return 0

  venv=$cache/venv-$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  mkdir -p "$cache/locks" "$root/Build"
  exec 9>"$cache/locks/venv"
  flock 9
  if ! "$venv/bin/python" -c '' 2>/dev/null || [ ! -f "$venv/installed.txt" ]; then
    say "Creating a Python environment in $venv"
    python3 -m venv --clear "$venv" || die "no Python environment could be made. Install python3-venv."
    : >"$venv/installed.txt"
  fi
  if echo "$wanted" | grep -qvxFf "$venv/installed.txt"; then
    say "Installing Python packages: $(echo "$wanted" | xargs)"
    echo "$wanted" >"$venv/installing.txt"
    "$venv/bin/python" -m pip install -q -r "$venv/installing.txt" >&2 ||
      die "the Python packages could not be installed. Check the network and pip's settings."
    mv "$venv/installing.txt" "$venv/installed.txt"
  fi
  ln -sfn "$venv" "$root/Build/Venv"
}

for area; do
  [ -f "$root/Conf/Packages/$area.txt" ] || [ -f "$root/Conf/Requirements/$area.txt" ] ||
    die "there is no area named '$area'. See Conf/Packages and Conf/Requirements."
done
install_packages "$@"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || die "Python 3.10 or later is needed as python3."
install_python_packages "$@"
