#!/bin/sh
# build.sh ROOT WORK: runs WORK/build/script in a throw-away overlay of ROOT, with WORK/build at /mnt.
# Run it in a private mount namespace. The overlay sees no disk of the host.
set -eu
cd "$2"
mkdir work merged
mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" merged
mount -t proc proc merged/proc
mount --bind build merged/mnt
env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive chroot merged sh -eu /mnt/script
umount merged/mnt merged/proc

# mke2fs would copy the extended attributes of the overlay's own layers, so it reads the merged view.
exec sh -eu build/pack
