#!/usr/bin/env bash
# Install those of the given apt packages that are missing, and leave their daemons off.
set -euo pipefail

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
has() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

missing=()
for package; do has "$package" || missing+=("$package"); done
[ ${#missing[@]} -gt 0 ] || exit 0

new_services=()
for pair in munge:munge slurmctld:slurmctld slurmd:slurmd openssh-server:ssh; do
    has "${pair%:*}" || new_services+=("$pair")
done

policy=/usr/sbin/policy-rc.d # packages ask it whether they may start a daemon
if [ ! -e $policy ]; then
    trap 'as_root rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
    as_root chmod +x $policy
fi
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"

# Nor may they start at the next boot, or stay up where the machine's own policy let them start.
for pair in "${new_services[@]}"; do
    has "${pair%:*}" || continue
    service=${pair#*:}
    if [ -d /run/systemd/system ]; then
        as_root systemctl disable --now "$service"
        [ "$service" != ssh ] || as_root systemctl disable --now ssh.socket || true
    else
        as_root update-rc.d "$service" disable || true
    fi
done
