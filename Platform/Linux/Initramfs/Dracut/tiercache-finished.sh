#!/bin/sh
# Keeps dracut's main loop going until the volumes have been started.

[ -e /run/tiercache/initqueue-done ]
