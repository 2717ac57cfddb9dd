#!/bin/sh
# configure-root.sh DIRECTORY ARCHITECTURE: makes unpacked packages into a bootable system, and
# registers them with dpkg. Their maintainer scripts would take minutes under emulation.
set -eu
cd "$1"

mkdir -p var/lib/dpkg/info var/lib/dpkg/triggers var/lib/dpkg/updates boot/firmware usr/local/bin \
    opt proc sys dev run
for deb in var/cache/apt/archives/*.deb; do
    control=$(dpkg-deb --field "$deb")
    printf '%s\nStatus: install ok installed\n\n' "$control" >>var/lib/dpkg/status
    name=${deb##*/}
    name=${name%%_*}
    case "$control" in *"Multi-Arch: same"*) name=$name:$2 ;; esac
    : >"var/lib/dpkg/info/$name.list"
done
echo 1 >var/lib/dpkg/info/format
# So that installing a library runs ldconfig, as on a board.
dpkg-deb --ctrl-tarfile var/cache/apt/archives/libc-bin_*.deb | tar -xO ./postinst \
    >var/lib/dpkg/info/libc-bin.postinst
chmod +x var/lib/dpkg/info/libc-bin.postinst
echo libc-bin/noawait >var/lib/dpkg/triggers/ldconfig

cp usr/share/base-passwd/passwd.master etc/passwd
cp usr/share/base-passwd/group.master etc/group
cp usr/share/libc-bin/nsswitch.conf etc/
ln -sf mawk usr/bin/awk
echo raspberrypi >etc/hostname
printf '127.0.0.1 localhost\n127.0.1.1 raspberrypi\n' >etc/hosts
echo uninitialized >etc/machine-id
: >etc/resolv.conf
