# shellcheck shell=dash disable=SC2154
# The judge's guest: it runs one line at a time from the console. rig.py sets $tool and defines tune().

fast=/sys/block/$(basename "$(readlink /dev/disk/fast)")
slow=/sys/block/$(basename "$(readlink /dev/disk/slow)")

# Poll until a command succeeds.
await() {
  local tries=6000
  until "$@"; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || { echo "gave up on: $*"; return 1; }
    usleep 10000
  done
}

gone() {
  local path
  for path; do [ ! -e "$path" ] || return 1; done
}

# Set $volume, or fail if none runs.
find_volume() {
  set -- /dev/bcache[0-9]*
  volume=$1
  [ -e "$slow/bcache/dev" ] && [ -b "$volume" ]
}

# load_module OPTION...
load_module() {
  rmmod bcache && insmod /modules/*-bcache.ko "$@"
}

# What udev does as each drive appears.
start() {
  local drive
  for drive; do "$tool" register "/dev/disk/$drive"; done
  find_volume || { echo "judge: no volume"; return 1; }
  [ -e "$slow/bcache/cache" ] || { echo "judge: no cache"; return 1; }
}

start_without_tool() {
  local drive
  for drive; do echo "/dev/disk/$drive" >/sys/fs/bcache/register || return; done
  find_volume
}

set_mode() {
  "$tool" set-mode "$volume" "$1"
}

# begin_work KIND ARGUMENT...
begin_work() {
  local kind=$1 target=$volume
  shift
  case $kind in files | large)
    target=/mnt
    [ -e /mnt/lost+found ] || mount -t ext4 "$volume" /mnt || return
    ;;
  esac
  workload "$kind" "$target" "$@" &
  workers="$workers $!"
}

end_work() {
  local worker status=0
  : >/run/finish
  for worker in $workers; do wait "$worker" || status=1; done
  workers=
  rm /run/finish
  return $status
}

unmount() {
  [ ! -e /mnt/lost+found ] || umount /mnt
}

stop_without_tool() {
  [ ! -e "$slow/bcache" ] || echo 1 >"$slow/bcache/stop"
  await gone "$slow/bcache" || return
  [ ! -e "$fast/bcache/set" ] || echo 1 >"$fast/bcache/set/stop"
  await all_gone
}

all_gone() {
  gone "$fast/bcache" "$slow/bcache" /sys/fs/bcache/*-* /sys/block/bcache*
}

# Leave the guest as a restart would. The host replaces the drives' contents afterwards.
forget() {
  unmount && stop_without_tool || return
  rm -rf /run/tiercache
  local setting
  for setting in /sys/class/scsi_disk/*/cache_type; do echo "write back" >"$setting"; done
}

# read_volume MIB: hits come from the cache as ever. Misses do not enter it, which would only cost time.
read_volume() {
  echo 1 >"$slow/bcache/sequential_cutoff"
  dd if="$volume" of=/dev/disk/reading bs=1M count="$1" iflag=direct oflag=direct status=none
}

# Linux writes the dirty data back, and nothing else.
detach() {
  echo 1 >"$slow/bcache/detach" && await gone "$slow/bcache/cache"
}

# Stopping a volume waits for several RCU grace periods.
echo 1 >/sys/kernel/rcu_expedited
stty -echo
set +e
echo "judge: status 0"
while read -r line; do
  eval "$line" </dev/null
  echo "judge: status $?"
done
