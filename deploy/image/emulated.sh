#!/usr/bin/env bash
# Runs a command, as root, where arm64 programs run. The machine's own binfmt table and mounts are left alone.
set -euo pipefail

if [ "$(uname -m)" = aarch64 ]; then
  exec "$@"
elif [ "$1" = --inside ]; then
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  grep -v '^#' /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
  exec "${@:2}"
fi

# Only a process outside the new namespace may give it all user ids, which packages need for their own accounts.
outside="$(readlink /proc/$$/ns/user)"
(
  while [ "$(readlink /proc/$$/ns/user)" = "$outside" ]; do sleep 0.05; done
  echo '0 0 65536' >/proc/$$/gid_map
  echo '0 0 65536' >/proc/$$/uid_map
) &
# shellcheck disable=SC2016
exec unshare --user sh -c 'until [ "$(id -u)" = 0 ]; do sleep 0.05; done; exec unshare --mount "$@"' - "$0" --inside "$@"
