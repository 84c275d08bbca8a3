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
  # The stock rule is for tiercache.off. dracut adds it only where the root was on bcache when the image was built.
  inst_rules 69-bcache.rules 70-tiercache.rules /usr/lib/tiercache/initramfs/*.rules
  inst_simple /usr/lib/tiercache/initramfs/functions
  inst_script "$moddir/tiercache-step.sh" /usr/lib/tiercache/initramfs/step
  inst_hook pre-udev 00 "$moddir/tiercache-hold.sh"
  # With systemd there is nothing to clean up, and the hook would cost a service.
  dracut_module_included systemd || inst_hook cleanup 00 "$moddir/tiercache-cleanup.sh"
  inst_hook pre-mount 00 "$moddir/tiercache-pre-mount.sh"
  inst_hook emergency 00 "$moddir/tiercache-explain.sh"
  inst_hook shutdown 40 "$moddir/tiercache-stop.sh"
  inst_simple "$moddir/no-resume.conf" "$systemdsystemunitdir/systemd-hibernate-resume@.service.d/tiercache.conf"
  inst_simple "$moddir/no-resume.conf" "$systemdsystemunitdir/systemd-hibernate-resume.service.d/tiercache.conf"
  mkdir -p "$initdir/etc/tiercache"
  /usr/lib/tiercache/initramfs/root-ids >"$initdir/etc/tiercache/root-ids"
  /usr/lib/tiercache/initramfs/stacked-sets >"$initdir/etc/tiercache/stacked-sets"
  dracut_need_initqueue
}
