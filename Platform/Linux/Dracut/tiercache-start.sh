#!/bin/sh
# Sourced by dracut's main loop whenever udev has settled.

if [ ! -e /run/tiercache/initqueue-done ]; then
  until /usr/lib/tiercache/initramfs/start >/dev/console 2>&1; do
    emergency_shell -n tiercache "TierCache: the boot has stopped. Type 'exit' to try again."
  done
  : >/run/tiercache/initqueue-done
fi
