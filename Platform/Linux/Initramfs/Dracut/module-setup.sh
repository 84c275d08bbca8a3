#!/bin/bash
# Adds TierCache to a dracut image. It is always included, because a disk may be converted after the image is built.
# dracut sets dracutbasedir, moddir, initdir and systemdsystemunitdir.
# shellcheck disable=SC2154

check() {
  require_binaries tiercache-disk
}

depends() {
  echo udev-rules
  # Since dracut 108 the main loop, which runs our hooks, is a module of its own.
  if compgen -G "$dracutbasedir/modules.d/[0-9][0-9]initqueue" >/dev/null; then
    echo initqueue
  fi
}

installkernel() {
  # The fast drive's driver too, which a generator that looks only at the root's present drive would miss.
  hostonly='' instmods bcache efivarfs nvme
}

install() {
  inst_multiple tiercache-disk /usr/lib/modprobe.d/tiercache.conf
  inst_rules 70-tiercache.rules /usr/lib/tiercache/initramfs/*.rules
  inst_hook initqueue/settled 00 "$moddir/tiercache-start.sh"
  inst_hook initqueue/finished 00 "$moddir/tiercache-finished.sh"
  inst_hook emergency 00 "$moddir/tiercache-explain.sh"
  inst_hook shutdown 40 "$moddir/tiercache-stop.sh"
  inst_simple "$moddir/no-resume.conf" "$systemdsystemunitdir/systemd-hibernate-resume@.service.d/tiercache.conf"
  inst_simple "$moddir/no-resume.conf" "$systemdsystemunitdir/systemd-hibernate-resume.service.d/tiercache.conf"
  mkdir -p "$initdir/etc/tiercache"
  /usr/lib/tiercache/initramfs/root-ids >"$initdir/etc/tiercache/root-ids"
  dracut_need_initqueue
}
