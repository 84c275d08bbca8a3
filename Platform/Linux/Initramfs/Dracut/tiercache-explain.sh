#!/bin/sh
# Sourced before dracut's emergency shell.

/usr/lib/tiercache/initramfs/step explain >/dev/console
