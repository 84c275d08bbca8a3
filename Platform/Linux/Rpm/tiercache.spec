# Scripts/build-rpm.sh gives the version and the source archive. Without apt, set EDK2_PATH to a checkout of EDK II.

# EDK II's tools are built outside this tree, so their sources could not go into a debug package.
%global debug_package %{nil}
%global private %{_prefix}/lib/tiercache
%global settings FORMAT=rpm DISK_TOOL="$PWD/Build/tiercache-disk" %{?python3_sitelib:PYTHON_DIR=%{python3_sitelib}}

Name:           tiercache
Version:        %{tiercache_version}
Release:        1%{?dist}
Summary:        Boot from a whole-disk bcache volume
# The public domain part is the LZMA SDK, in LzmaCompress.
License:        BSD-2-Clause-Patent AND LicenseRef-Fedora-Public-Domain
Group:          System/Boot
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64

BuildRequires:  acpica-tools
BuildRequires:  gcc
BuildRequires:  gcc-c++
BuildRequires:  make
BuildRequires:  nasm
BuildRequires:  pkgconfig(blkid)
BuildRequires:  pkgconfig(uuid)
BuildRequires:  python3-devel >= 3.10
BuildRequires:  python3-shtab
Requires:       bcache-tools
Requires:       dosfstools
Requires:       dracut
Requires:       efibootmgr
Requires:       mtools
Requires:       python3 >= 3.10
Requires:       systemd
Requires:       udev
Requires:       util-linux
Recommends:     openssl
Recommends:     sbsigntools
Suggests:       flashrom
Suggests:       libnotify

%description
TierCache is a UEFI driver that presents the fast and slow drives of bcache,
such as the two halves of an Intel Optane Memory H10, as one disk. Any boot
loader starts from it, also after a power cut, and the stock kernel takes over.

This package has the prebuilt driver, the commands that install it and convert
a system, and the dracut, udev and systemd integration. Installing it changes
no disk and no firmware.

%prep
%setup -q

%build
# tiercache-disk is built here so that it gets the distribution's flags.
%set_build_flags
%make_build -C Platform/Linux/DiskTool OUT="$PWD/Build" WARNINGS=-Wall
make -C Platform/Linux %{settings}

%install
make -C Platform/Linux install %{settings} DESTDIR=%{buildroot}
find %{buildroot}%{_bindir}/tiercache-disk %{buildroot}%{private}/prebuilt -maxdepth 1 -type f -perm -u+x -exec strip {} +
# The rpm of Debian 12 fails to do this.
gzip -9n %{buildroot}%{_mandir}/man1/*.1
# Byte code that the package did not own would be left behind at removal.
%{_bindir}/python3 -m compileall -q --invalidation-mode checked-hash -s %{buildroot} -p / %{buildroot}%{_prefix}/lib

# The Makefile has the only list of files. A folder with our name is ours as a whole.
find %{buildroot} -mindepth 1 \( -name '*tiercache*' -o ! -type d \) -prune -printf '/%%P\n' | sort |
  sed -e 's|^/etc/|%%config(noreplace) &|' -e '\|^%{_mandir}/|s|gz$|*|' -e 's|^%{_datadir}/doc/|%%doc &|' >files.list

%check
%{buildroot}%{_bindir}/tiercache-disk --help >/dev/null

%post
# An older initramfs would start volumes by the older rules.
if [ "$1" -gt 1 ] && command -v dracut >/dev/null; then
  dracut --force --regenerate-all || echo "tiercache: An initramfs was not rebuilt. Run 'dracut --force --regenerate-all'." >&2
fi
if [ -d /run/systemd/system ] && ! systemd-detect-virt --quiet --chroot; then
  %{private}/take-over
fi

%preun
if [ "$1" -eq 0 ]; then
  %{private}/check-boot-needs || exit
  # In a chroot, the volumes are another system's.
  systemd-detect-virt --quiet --chroot || tiercache-disk check-removal || exit
  [ ! -d /run/systemd/system ] || systemctl stop tiercache.service || :
fi

%files -f files.list
%license License.txt

%changelog
* Wed Dec 30 2026 The TierCache authors <tiercache@example.org> - 0.4.0-1
- Changes.md lists all that behaves differently.
