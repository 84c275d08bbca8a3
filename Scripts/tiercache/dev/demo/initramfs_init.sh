#!/bin/busybox sh
# shellcheck shell=dash
# The installed system's initramfs: let the stock bcache driver assemble the volume, and switch to its root.

/bin/busybox mkdir -p /dev /proc /sys /root
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
for module in /modules/*; do
  insmod "$module" 2>/dev/null
done

# There is no udev to offer each new device to bcache.
for _ in $(seq 600); do
  for device in /dev/nvme*n* /dev/sd*; do
    echo "$device" >/sys/fs/bcache/register_quiet
  done 2>/dev/null
  [ -b /dev/bcache0p2 ] && break
  sleep 0.1
done

if ! mount -t ext4 -o noinit_itable /dev/bcache0p2 /root; then
  echo "demo: failed to mount /dev/bcache0p2"
  exec sh
fi
for folder in dev proc sys; do
  mount --move "/$folder" "/root/$folder"
done
exec switch_root /root /sbin/init
