#!/bin/sh
# Sourced before dracut's emergency shell.

tiercache-disk explain >/dev/console
