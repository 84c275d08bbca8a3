#!/bin/sh
# Runs in the guest's root, on the host: a quick boot to a root shell on the serial console.
set -eu

echo guest >/etc/hostname
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
passwd --quiet --delete root
usermod --shell /bin/sh root
touch /root/.hushlogin
cat >/root/.profile <<'END'
stty -echo
PS1= PS2=
export SYSTEMD_PAGER= SYSTEMD_COLORS=0 DEBIAN_FRONTEND=noninteractive
echo 'debian: ready'
END

mkdir -p /etc/systemd/system/serial-getty@.service.d /etc/systemd/system.conf.d /etc/systemd/journald.conf.d /boot/efi
cat >/etc/systemd/system/serial-getty@.service.d/autologin.conf <<'END'
[Service]
Type=simple
ExecStart=
ExecStart=-/sbin/agetty --autologin root --noclear 115200 %I dumb
END
sed -i 's/^LOGIN_TIMEOUT.*/LOGIN_TIMEOUT 900/' /etc/login.defs
printf '[Manager]\nDefaultTimeoutStartSec=900\nDefaultTimeoutStopSec=900\nDefaultDeviceTimeoutSec=900\n' \
  >/etc/systemd/system.conf.d/slow-cpu.conf
printf '[Journal]\nStorage=volatile\n' >/etc/systemd/journald.conf.d/volatile.conf

for unit in apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
  fstrim.timer getty@tty1.service getty-static.service dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount \
  sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount modprobe@.service \
  kmod-static-nodes.service ldconfig.service nvmefc-boot-connections.service nvmf-autoconnect.service \
  proc-sys-fs-binfmt_misc.automount systemd-binfmt.service systemd-firstboot.service systemd-journal-flush.service \
  systemd-journal-catalog-update.service systemd-pstore.service systemd-random-seed.service systemd-sysctl.service \
  systemd-sysusers.service systemd-tmpfiles-setup-dev.service systemd-tmpfiles-clean.timer systemd-update-utmp.service \
  systemd-update-utmp-runlevel.service systemd-modules-load.service; do
  ln -sf /dev/null "/etc/systemd/system/$unit"
done

printf '%s\n' MODULES=list COMPRESS=zstd COMPRESSLEVEL=1 RESUME=none FSTYPE=ext4 >/etc/initramfs-tools/conf.d/guest
printf '%s\n' nvme ext4 crc32c_generic >>/etc/initramfs-tools/modules
