#!/bin/sh
# Runs in the guest before and after each measurement: report the clock, and wait for the host.

while [ "$2" = clean ] && grep -qs dirty /sys/block/bcache0/bcache/state; do sleep 1; done

# Promotions outlive the reads that caused them. Background writeback may never end, hence the limit.
if [ "$1" = before ]; then
  for _ in $(seq 20); do
    grep -q '[1-9]' /sys/block/[ns]*/inflight || break
    sleep 0.3
  done
fi
if [ "$2" = admitted ] && [ -d /run/tiercache/admit ]; then
  exec 9>"/run/tiercache/admit/$(basename "$(readlink /dev/disk/backing)")"
  flock 9 && echo admit >&9
  sleep 3600 &
  echo $! >/run/holder
elif [ -e /run/holder ]; then
  kill "$(cat /run/holder)" && rm /run/holder
fi
read -r clock _ </proc/uptime
echo "pause: $clock" >/dev/console
read -r _ </dev/console
