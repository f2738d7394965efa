#!/usr/bin/env bash
# Makes a tarball of Debian for arm64 with the rig's system packages: base.sh OUT.tar. This is the slow step.
set -euo pipefail

# Without libidn2, systemd-resolved answers to linux.local whatever the rig is called.
packages=(
  ca-certificates dbus dosfstools e2fsprogs fdisk gir1.2-aravis-0.8 iproute2 kmod less libidn2-0 nano netbase
  openssh-server python3-gi python3-venv systemd-resolved systemd-sysv systemd-timesyncd udev
  wireless-regdb wpasupplicant firmware-brcm80211 raspi-firmware initramfs-tools zstd
)
# The image is tested with the kernel from backports.
# shellcheck disable=SC2016
mmdebstrap --mode=unshare --arch=arm64 --variant=minbase --components=main,non-free-firmware \
  --skip=check/qemu --include="${packages[*]} linux-image-arm64/trixie-backports" \
  --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --setup-hook='sed -i "1{p;s/ trixie / trixie-backports /}" "$1/etc/apt/sources.list"' \
  --setup-hook='mkdir -p "$1/etc/apt/preferences.d" "$1/etc/initramfs-tools/conf.d"' \
  --setup-hook='printf "Package: linux-*\nPin: release n=trixie-backports\nPin-Priority: 500\n" >"$1/etc/apt/preferences.d/kernel"' \
  trixie "$1.partial.tar"
mv "$1.partial.tar" "$1"
