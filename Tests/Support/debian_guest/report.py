"""Boots that end as soon as initramfs-tools has mounted the root, which takes a fraction of the time."""

from Support.debian_guest.shell import BOOT_FAILED
from tiercache.dev.vm import Machine, Vm

# For Debian's `setup`. It adds the initramfs's last act.
REPORT = """
cat >/etc/initramfs-tools/scripts/init-bottom/report <<'END'
#!/bin/sh
[ "${1:-}" != prereqs ] || exit 0
mount -t efivarfs efivarfs /sys/firmware/efi/efivars
request=gone
[ ! -e /sys/firmware/efi/efivars/TierCacheRequest-* ] || request=pending
umount /sys/firmware/efi/efivars
while read -r source point _; do
  [ "$point" != "$rootmnt" ] || echo "report: root on $source, request $request"
done </proc/mounts
END
chmod +x /etc/initramfs-tools/scripts/init-bottom/report
"""


def boot_to_root(machine: Machine) -> tuple[str, str]:
    """The root's device, and the console. No request may be left. The power is cut."""
    with Vm(machine, time_limit=900) as vm:
        root, request = vm.expect(r"report: root on (\S+), request (\w+)\n", fail=BOOT_FAILED).groups()
    assert request == "gone"
    return root, vm.output
