#!/bin/sh
# `hold` runs before udev, and queues `start` for when udev has settled.
# They are one program, apart from dracut's own shell: if it is missing or broken, no disk is held and nothing waits.

# shellcheck source=../functions
. /usr/lib/tiercache/initramfs/functions
command -v must_not_resume >/dev/null || exit

# Without systemd, dracut writes to this file as soon as it sees a hibernated system. With it, no-resume.conf decides.
resume_file=/sys/power/resume

hold() {
  mkdir -p $state &&
    /sbin/initqueue --settled --onetime --unique --name 00-tiercache "$0" start &&
    /sbin/initqueue --finished --unique --name 00-tiercache test -e $state/initqueue-done || return
  true >$state/hold
  [ -n "${DRACUT_SYSTEMD:-}" ] || [ ! -e $resume_file ] || mount --bind /dev/null $resume_file
}

allow_resume() {
  [ ! -c $resume_file ] || umount $resume_file
}

open_shell() (
  # sulogin opens no shell for a root account without a password, and that is the owner's to overrule.
  [ -z "${DRACUT_SYSTEMD:-}" ] ||
    echo "TierCache: if the root account is locked, restart with SYSTEMD_SULOGIN_FORCE=1 on the kernel's command line."
  # shellcheck source=/dev/null
  . /lib/dracut-lib.sh
  emergency_shell -n tiercache TierCache
)

start() {
  # A machine may have no console.
  if (true >/dev/console) 2>/dev/null; then
    exec >/dev/console 2>&1
  fi
  until start_volumes; do
    open_shell
  done
  must_not_resume || allow_resume
  true >$state/initqueue-done
}

case ${1:-} in
hold) hold ;;
start) start ;;
pre-mount) discard_hibernated ;;
explain) run_tool explain ;;
cleanup) allow_resume ;;
esac
