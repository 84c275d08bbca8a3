#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of the small guest: load the modules, name the drives, run /script and turn off.

/bin/busybox mkdir -p /dev /proc /sys /tmp /mnt /run
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
ln -s /proc/self/fd /dev/fd

# One for another CPU may refuse to load; a missing driver shows up below, or in the script.
for module in /modules/*; do
  insmod "$module" 2>/dev/null
done

serial_of() {
  case $1 in
    */nvme*) cat "$1/device/serial" ;;
    */vd*) cat "$1/serial" ;;
    *) cat "$1/device/../../../../serial" || tail -c +5 "$1/device/vpd_pg80" ;;
  esac 2>/dev/null
}

# Link /dev/disk/$1 to the drive with serial number $2. Drivers probe in the background.
name_drive() {
  for _ in $(seq 600); do
    for disk in /sys/block/nvme*n* /sys/block/[sv]d*; do
      if [ -b "/dev/${disk##*/}" ] && [ "$(serial_of "$disk" | sed 's/ *$//')" = "$2" ]; then
        ln -s "../${disk##*/}" "/dev/disk/$1"
        return
      fi
    done
    sleep 0.1
  done
  echo "guest: drive $1 did not appear"
}

mkdir -p /dev/disk
while read -r name serial; do
  name_drive "$name" "$serial"
done </drives

echo "guest: start"
sh -ec '. /aliases; . /script'
echo "guest: exit $?"
# Drain the serial port first.
stty sane
poweroff -f
