#!/usr/bin/env bash
# Makes WORK/occam.img from WORK/base.tar and the wheels in WORK/wheels: assemble.sh WORK. Run it by emulated.sh.
set -euo pipefail
umask 022

here="$(dirname "$(readlink -f "$0")")"
work="$(readlink -f "$1")"
root="$work/root"
rm -rf "$root" "$work/parts"
mkdir -p "$root"
tar --extract --numeric-owner --exclude='./dev/?*' --file "$work/base.tar" --directory "$root"
cp -r --no-preserve=ownership "$here/files/." "$root"

# The firmware loads the kernel from the boot partition, by the names in config.txt.
mv "$root"/boot/firmware/vmlinuz-* "$root/boot/firmware/vmlinuz"
mv "$root"/boot/firmware/initrd.img-* "$root/boot/firmware/initrd.img"
rm "$root"/boot/{vmlinuz,initrd.img}-* "$root"/{vmlinuz,initrd.img}{,.old}

cp -r "$here/.." "$root/tmp/deploy"
cp -r "$work/wheels" "$root/tmp/wheels"
wheel="$(basename "$work"/wheels/occam_rig-*.whl)"
"$here/inside.sh" "$root" PIP_NO_INDEX=1 PIP_FIND_LINKS=/tmp/wheels /tmp/deploy/install.sh "/tmp/wheels/$wheel"

systemctl --root="$root" --quiet enable systemd-networkd systemd-resolved systemd-timesyncd occam-wifi occam-grow
# These would write to the read-only root, or hold the boot up for a network that may never come.
systemctl --root="$root" --quiet mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
  e2scrub_reap.service sshd-keygen.service systemd-networkd-wait-online.service wpa_supplicant.service \
  systemd-binfmt.service
for kind in wired wireless; do ln -s "/run/occam/$kind.network" "$root/etc/systemd/network/70-$kind.network"; done
ln -sf /run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"

# Nothing that tells one rig from another, or that came from this machine, is baked in.
rm -rf "$root"/etc/ssh/ssh_host_* "$root"/{tmp,var/log,root/.cache}/*
: >"$root/etc/machine-id"
ln -sf /etc/machine-id "$root/var/lib/dbus/machine-id"
echo occam >"$root/etc/hostname"
mkdir -p "$root/var/lib/occam"

genimage --config "$here/genimage.cfg" --rootpath "$root" --tmppath "$work/parts" --outputpath "$work" --loglevel 0
rm -rf "$work/parts" "$work"/{boot.vfat,root.ext4,state.ext4}
