#!/bin/sh
# Sourced by dracut's main loop whenever udev has settled.

if [ ! -e /run/tiercache/initqueue-done ]; then
  until tiercache-disk start >/dev/console 2>&1; do
    emergency_shell -n tiercache TierCache
  done
  : >/run/tiercache/initqueue-done
fi
