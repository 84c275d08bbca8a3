#!/bin/sh
# Sourced when swap space has been unlocked, and before the root is mounted.

/usr/lib/tiercache/initramfs/step pre-mount || true
