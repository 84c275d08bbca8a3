# shellcheck shell=dash
# Functions for guest scripts that drive bcache. Drives go by their name under /dev/disk.

# Poll until a command succeeds.
await() {
  local tries=6000
  until "$@"; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || { echo "gave up on: $*"; return 1; }
    sleep 0.05
  done
}

# name_unit NAME NUMBER
name_unit() {
  set -- "$1" /sys/bus/scsi/devices/0:0:0:"$2"/block/*
  [ -b "/dev/${2##*/}" ] && name_disk "$1" "${2##*/}"
}

# Link /dev/disk/$1 to /dev/$2, and set the variable sys_$1 to its bcache folder.
name_disk() {
  ln -s "../$2" "/dev/disk/$1"
  eval "sys_$1=/sys/block/$2/bcache"
}

# set_option DRIVE FILE VALUE
set_option() {
  eval "echo \"\$3\" >\$sys_$1/$2"
}

has() {
  eval "[ -e \$sys_$1/$2 ]"
}

lacks() {
  ! has "$@"
}

register() {
  local drive
  for drive; do
    echo "/dev/disk/$drive" >/sys/fs/bcache/register || return
  done
}

# Print the device of a backing's volume.
volume() {
  local link
  link=$(eval "readlink \$sys_$1/dev")
  echo "/dev/${link##*/}"
}

set_uuid() {
  local link
  link=$(eval "readlink \$sys_$1/set")
  echo "${link##*/}"
}

# tune BACKING MODE WRITEBACK_RUNNING: cache every request, however slow the drives are.
tune() {
  set_option "$1" cache_mode "$2"
  set_option "$1" writeback_running "$3"
  set_option "$1" writeback_delay 1
  set_option "$1" writeback_percent 0
  set_option "$1" sequential_cutoff 0
  set_option "$1" cache/congested_read_threshold_us 0
  set_option "$1" cache/congested_write_threshold_us 0
}

# stop CACHE BACKING
stop() {
  if has "$2" stop; then set_option "$2" stop 1 || true; fi
  await lacks "$2" .
  if has "$1" set/stop; then set_option "$1" set/stop 1 || true; fi
  await lacks "$1" .
}

# read_pair CACHE BACKING READING RANGES
read_pair() {
  local outcome=refused
  # The backing first, so that it never runs in a mode in which our reads would fill the cache.
  if register "$2" && set_option "$2" cache_mode none && set_option "$2" writeback_running 0; then
    register "$1" || true
    if has "$2" dev; then
      outcome=uncached
      if has "$2" cache; then outcome=cached; fi
      copy-ranges "$(volume "$2")" "/dev/disk/$3" <"$4" || outcome=failed
    fi
  fi
  stop "$1" "$2"
  dmesg -c
  echo "outcome: $outcome"
}
