#!/bin/sh
# Runs in the guest before and after each measurement: report the clock, and wait for the host.

# Promotions outlive the reads that caused them. Background writeback may never end, hence the limit.
if [ "$1" = before ]; then
  for _ in $(seq 20); do
    grep -q '[1-9]' /sys/block/nvme*n1/inflight || break
    sleep 0.3
  done
fi
read -r clock _ </proc/uptime
echo "pause: $clock" >/dev/console
read -r _ </dev/console
