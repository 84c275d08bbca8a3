# `make install` lays out all of TierCache below DESTDIR, for any distribution, and for the Debian and RPM packages.
# Docs/Installing.md lists the settings, and Docs/Linux.md says what each part does.
# What it builds goes into the cache folder, so it writes nothing into the checkout.

DESTDIR ?=
PYTHON ?= /usr/bin/python3
PYTHON_DIR ?=
FORMAT ?= $(if $(wildcard /etc/debian_version),deb,generic)

TOP := $(abspath ../..)
# A packager's compiler flags are meant for Linux programs, so firmware must not get them. COLUMNS is the man page's.
RUN := env -u CFLAGS -u CPPFLAGS -u CXXFLAGS -u LDFLAGS -u MAKEFLAGS COLUMNS=72 PYTHONPATH="$(TOP)/Scripts" $(PYTHON) -B
DISK_TOOL ?= $(shell $(RUN) -c 'from tiercache.system import disktool; print(disktool.path())')

USR := $(DESTDIR)/usr
PRIVATE := $(USR)/lib/tiercache
INITRAMFS_TOOLS := $(USR)/share/initramfs-tools
PROGRAM := install -D -m 755
DATA := install -D -m 644

.PHONY: all disk-tool install install-built install-system install-docs install-debian

all: disk-tool
	$(RUN) -c 'from system_install import prebuilt; prebuilt.build()'

install: install-system install-docs $(if $(filter deb,$(FORMAT)),install-debian)

disk-tool:
	@test -x "$(DISK_TOOL)" || { echo "There is no tiercache-disk to install." >&2; exit 1; }

# The other parts wait for this one, so that a failed build installs nothing.
install-built: disk-tool
	$(RUN) -m system_install --destdir="$(DESTDIR)" --python-dir="$(PYTHON_DIR)" --format="$(FORMAT)"

install-system: install-built
	$(PROGRAM) "$(DISK_TOOL)" "$(USR)/bin/tiercache-disk"
	$(PROGRAM) tiercache "$(USR)/bin/tiercache"
	$(PROGRAM) -t "$(PRIVATE)" Package/*
	$(PROGRAM) -t "$(PRIVATE)" Systemd/forbid-hibernation Systemd/prepare-shutdown
	$(PROGRAM) -t "$(PRIVATE)/initramfs" Initramfs/root-ids Initramfs/stacked-sets
	$(DATA) -t "$(PRIVATE)/initramfs" Initramfs/*.rules Initramfs/functions
	$(PROGRAM) Initramfs/InitramfsTools/hook "$(INITRAMFS_TOOLS)/hooks/tiercache"
	$(PROGRAM) Initramfs/InitramfsTools/init-premount "$(INITRAMFS_TOOLS)/scripts/init-premount/tiercache"
	$(PROGRAM) Initramfs/InitramfsTools/local-premount "$(INITRAMFS_TOOLS)/scripts/local-premount/tiercache"
	$(PROGRAM) Initramfs/InitramfsTools/panic "$(INITRAMFS_TOOLS)/scripts/panic/tiercache"
	$(PROGRAM) -t "$(USR)/lib/dracut/modules.d/90tiercache" Initramfs/Dracut/*.sh
	$(DATA) -t "$(USR)/lib/dracut/modules.d/90tiercache" Initramfs/Dracut/*.conf
	$(DATA) -t "$(USR)/lib/udev/rules.d" Udev/*.rules
	$(DATA) -t "$(USR)/lib/systemd/system" Systemd/tiercache*
	install -d "$(USR)/lib/systemd/system/multi-user.target.wants"
	ln -sf ../tiercache-driver.service ../tiercache-setup.service "$(USR)/lib/systemd/system/multi-user.target.wants"
	$(PROGRAM) Systemd/system-sleep "$(USR)/lib/systemd/system-sleep/tiercache"
	$(PROGRAM) Systemd/system-shutdown "$(USR)/lib/systemd/system-shutdown/tiercache"
	$(PROGRAM) -t "$(PRIVATE)" Desktop/show-messages
	$(DATA) -t "$(DESTDIR)/etc/xdg/autostart" Desktop/*.desktop
	$(DATA) -t "$(USR)/lib/systemd/user" Desktop/tiercache-alerts.*
	install -d "$(USR)/lib/systemd/user/default.target.wants"
	ln -sf ../tiercache-alerts.path "$(USR)/lib/systemd/user/default.target.wants"
	$(DATA) -t "$(USR)/lib/modprobe.d" Modprobe/*

install-docs: install-built
	$(DATA) -t "$(USR)/share/man/man1" *.1
	$(DATA) -t "$(USR)/share/doc/tiercache" ../../README.md ../../Docs/*.md
	$(DATA) -t "$(USR)/share/doc/tiercache/Images" ../../Docs/Images/*

# These need dpkg or apt.
install-debian: install-built
	$(PROGRAM) -t "$(PRIVATE)" Debian/divert-grub Debian/grub-install Debian/repair-driver
	$(DATA) -t "$(DESTDIR)/etc/apt/apt.conf.d" Debian/80tiercache
