#!/usr/bin/env bash
# Runs a command in an unpacked system, with none of this machine's environment: inside.sh ROOT [NAME=VALUE]... COMMAND
set -euo pipefail

# shellcheck disable=SC2016
exec unshare --mount sh -c '
  mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" &&
    exec chroot "$0" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"' "$@"
