#!/bin/sh
# Sourced by dracut's shutdown, again and again while it fails, so that LVM and LUKS can let go first.

tiercache-disk stop
