#!/usr/bin/env bash
# Makes Raspberry Pi OS Lite or Ubuntu 24.04 into a rig. It can be run again. As root:
#   install.sh WHEEL          install, or put right
#   install.sh WHEEL --agent  the same, with the agent and its page on this board
#   install.sh --uninstall    remove all but the keys, spool and configuration
# With ROOT=DIR it only lays out the files there, for a system that is not running.
set -euo pipefail
umask 022

here="$(dirname "$(readlink -f "$0")")"
root="${ROOT:-}"
boot="$root/boot/firmware"
declare -A places=(
  [occam]=/usr/local/bin/occam
  [occam-upgrade]=/usr/local/bin/occam-upgrade
  [occam-setup.service]=/etc/systemd/system/occam-setup.service
  [occam-device.service]=/etc/systemd/system/occam-device.service
  [occam-agent.service]=/etc/systemd/system/occam-agent.service
  [occam-upgrade.path]=/etc/systemd/system/occam-upgrade.path
  [occam-upgrade.service]=/etc/systemd/system/occam-upgrade.service
  [occam.tmpfiles]=/etc/tmpfiles.d/occam.conf
  [occam.sysusers]=/etc/sysusers.d/occam.conf
  [occam.rules]=/etc/udev/rules.d/70-occam.rules
  [occam.sysctl]=/etc/sysctl.d/70-occam.conf
  [watchdog.conf]=/etc/systemd/system.conf.d/occam.conf
  [journal.conf]=/etc/systemd/journald.conf.d/occam.conf
)
units=(occam-setup.service occam-device.service occam-agent.service occam-upgrade.path)
agent=
if [ "${2:-}" = --agent ]; then
  agent=yes
  set -- "$1" "${@:3}"
fi
# USB cameras need the memory. Without the other two, an LED stays lit after a crash.
kernel_options=" usbcore.usbfs_memory_mb=1000 pinctrl_bcm2835.persist_gpio_outputs=n pinctrl_rp1.persist_gpio_outputs=n"

lay_out() {
  for file in "${!places[@]}"; do
    install -D -m "$([[ ${places[$file]} == */bin/* ]] && echo 755 || echo 644)" "$here/rig/$file" "$root${places[$file]}"
  done
  grep -qF -- "$kernel_options" "$boot/cmdline.txt" || sed -i "1s/\r\?\$/$kernel_options/" "$boot/cmdline.txt"
  [ -z "$agent" ] || [ -e "$boot/host.toml" ] || echo 'web = "0.0.0.0"' >"$boot/host.toml"
  systemctl --root="${root:-/}" --quiet enable "${units[@]}"
}

install_wheel() {
  python3 -m venv --system-site-packages /opt/occam
  /opt/occam/bin/pip install --quiet --no-compile --force-reinstall --no-deps "$1"
  /opt/occam/bin/pip install --quiet --no-compile "$1[rig]"
  rm -f /var/lib/occam/current
  systemd-sysusers
  [ -e "$boot/rig.toml" ] || sed 's|^listen = .*|listen = "tcp://*:5570"|' /opt/occam/lib/python3*/site-packages/occam/device/rig.toml >"$boot/rig.toml"
}

uninstall() {
  [ -n "$root" ] || systemctl stop "${units[@]}" || true
  for unit in "${units[@]}"; do rm -f "$root/etc/systemd/system/multi-user.target.wants/$unit"; done
  for place in "${places[@]}"; do rm -f "$root$place"; done
  rm -rf "$root/opt/occam" "$root"/var/lib/occam/{releases,current,cache,system/cache}
  sed -i "s/$kernel_options//" "$boot/cmdline.txt"
  [ -n "$root" ] || systemctl daemon-reload
  echo "removed; /var/lib/occam and $boot/rig.toml are kept" >&2
}

if [ -z "$root" ] && [ "${1:-}" != --uninstall ] && ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
  echo "OC-Cam needs Python 3.12 or later, so nothing was changed; move to Raspberry Pi OS 13 or Ubuntu 24.04" >&2
  exit 2
elif [ $# -ne 1 ] || [ ! -f "$boot/cmdline.txt" ] || { [ "$1" != --uninstall ] && [ ! -f "$1" ]; }; then
  echo "usage, as root on a Raspberry Pi with $boot/cmdline.txt: install.sh WHEEL [--agent], or install.sh --uninstall" >&2
  exit 2
elif [ "$1" = --uninstall ]; then
  uninstall
elif [ -n "$root" ]; then
  lay_out
elif [ ! -d /run/systemd/system ]; then
  # As while an image is built: the packages are there, and nothing can be started.
  lay_out
  install_wheel "$1"
else
  apt-get update -qq
  apt-get install -y -qq avahi-daemon gir1.2-aravis-0.8 python3-gi python3-venv
  lay_out
  install_wheel "$1"
  systemd-tmpfiles --create occam.conf
  udevadm control --reload && udevadm trigger
  systemctl daemon-reload
  systemctl restart --no-block "${units[@]}"
  echo "installed. Edit $boot/rig.toml and reboot; then pair by: sudo occam device key" >&2
  [ -z "$agent" ] || echo "the page will be on port 5580, and its token in /var/lib/occam/agent/web.token" >&2
fi
