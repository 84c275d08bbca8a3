#!/bin/bash
# Adds TierCache to a dracut image. It is always included, because a disk may be converted after the image is built.
# dracut sets moddir, initdir and systemdsystemunitdir.
# shellcheck disable=SC2154

contents=/usr/lib/tiercache/initramfs/contents

check() {
  require_binaries tiercache-disk
}

depends() {
  echo udev-rules
}

installkernel() {
  # shellcheck disable=SC2046
  hostonly='' instmods $($contents modules)
}

install() {
  # shellcheck disable=SC2046
  inst_multiple cat dirname mkdir $($contents programs) $($contents files)
  inst_rules 70-tiercache.rules /usr/lib/tiercache/initramfs/*.rules
  inst_hook initqueue/settled 00 "$moddir/tiercache-start.sh"
  inst_hook initqueue/finished 00 "$moddir/tiercache-finished.sh"
  inst_hook emergency 00 "$moddir/tiercache-explain.sh"
  inst_simple "$moddir/no-resume.conf" "$systemdsystemunitdir/systemd-hibernate-resume@.service.d/tiercache.conf"
  inst_simple "$moddir/no-resume.conf" "$systemdsystemunitdir/systemd-hibernate-resume.service.d/tiercache.conf"
  mkdir -p "$initdir/etc/tiercache"
  $contents root-ids >"$initdir/etc/tiercache/root-ids"
  dracut_need_initqueue
}
