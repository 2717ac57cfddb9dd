#!/bin/bash
# Installs or upgrades edge-ser from the directory that holds this file: sudo sh install.sh
# Every step is idempotent and may be interrupted. The old version stays until the new one runs.
[ -n "${BASH_VERSION:-}" ] || exec bash "$0" "$@"
set -Eeuo pipefail
shopt -s nullglob
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
unset EDGE_SER_SETTINGS EDGE_SER_DATA_DIR # The self-test must not reach the history.

payload=$(dirname "$(realpath "$0")")
log=$payload/install.log
opt=/opt/edge-ser
etc=/etc/edge-ser
data=/var/lib/edge-ser
unit=/etc/systemd/system/edge-ser.service
EX_TEMPFAIL=75 # edge-ser-install.service restarts on this status.
OBSERVATION_S=15

main() {
    trap 'say "FAILED at: $BASH_COMMAND. Fix the error above, then reboot or run this again."' ERR
    say "Installing from $payload."
    previous=$(readlink "$opt/current" || true)
    create_user
    move_secrets
    check_payload
    install_portaudio
    build_version
    prepare_settings
    say "Running the self-test."
    "$version/bin/python" -I -m edge_ser_deploy.self_test "$etc/settings.next.yaml" ||
        abort_install "The self-test failed"
    switch_version
    enable_memory_cap
    clean_up
    say "Installed. Check it with: edge-ser doctor"
}

create_user() {
    getent passwd edge-ser >/dev/null ||
        useradd --system --user-group --groups audio --home-dir "$data" --shell /usr/sbin/nologin edge-ser
    install -d "$opt/versions"
    install -d -m 750 -g edge-ser "$etc"
    install -d -m 700 -o edge-ser -g edge-ser "$data"
}

# First of all, so that they leave the card's FAT partition even if a later step fails.
move_secrets() {
    local settings=$etc/settings.yaml
    if [ -f "$payload/password.hash" ]; then
        install_file "$payload/password.hash" "$data/password.hash" -m 600 -o edge-ser -g edge-ser
    elif [ ! -f "$settings" ] && [ ! -f "$data/password.hash" ]; then
        abort_install "The page has no password yet; run edge-ser flash or install again with --new-password"
    fi
    if [ -f "$payload/settings.yaml" ]; then
        [ ! -f "$settings" ] || settings=$etc/settings.changes.yaml
        install_settings "$payload/settings.yaml" "$settings"
    fi
    for secret in "$payload"/{password.hash,settings.yaml}{,.part}; do
        [ ! -f "$secret" ] || shred --remove=unlink "$secret"
    done
    sync
}

check_payload() {
    # shellcheck source=/dev/null
    release=$(. /etc/os-release && echo "${VERSION_CODENAME:-unknown}")
    (cd "$payload" && sha256sum --check --quiet SHA256SUMS) ||
        abort_install "Files are damaged or missing; run edge-ser flash again, and eject the card properly"
    [ -f "$payload/$release/requirements.txt" ] ||
        abort_install "There are no packages for $release here; see --release in edge-ser flash --help"
    local expected actual
    expected=$(cat "$payload/$release/architecture") actual=$(dpkg --print-architecture)
    [ "$actual" = "$expected" ] || abort_install "The packages are for $expected, but this system is $actual"
}

install_portaudio() {
    is_installed libportaudio2 && return
    say "Installing PortAudio."
    local deb missing=()
    for deb in "$payload/$release"/*.deb; do
        is_installed "$(dpkg-deb --field "$deb" Package)" || missing+=("$deb")
    done
    if ((${#missing[@]})) && dpkg --install "${missing[@]}"; then
        return
    fi
    say "Getting PortAudio with apt, which needs the network."
    dpkg --configure --pending || true # A power cut may have interrupted it.
    if ! { apt-get -q update && apt-get -qy --no-remove --fix-broken install libportaudio2; }; then
        say "WAITING: apt is busy or has no network. At boot, this is tried again each minute."
        exit $EX_TEMPFAIL
    fi
}

# A virtual environment for each set of wheels, so that a new one never touches the working one.
build_version() {
    local requirements=$payload/$release/requirements.txt pips=("$payload"/wheels/pip-*.whl)
    version=$opt/versions/$(sha256sum <"$requirements" | cut -c -12)
    [ ! -f "$version/complete" ] || return 0
    say "Installing the wheels."
    rm -rf "$version"
    python3 -m venv --without-pip "$version"
    PIP_CONFIG_FILE=/dev/null "$version/bin/python" -I "${pips[-1]}/pip" install --isolated --quiet \
        --no-index --find-links "$payload/wheels" --no-deps --no-cache-dir --no-compile \
        --disable-pip-version-check --require-hashes --requirement "$requirements"
    sync
    touch "$version/complete"
}

prepare_settings() {
    local next=$etc/settings.next.yaml changes=$etc/settings.changes.yaml file
    for file in "$payload"/model-*.tflite "$payload"/ca-*.crt; do
        install_file "$file" "$etc/${file##*/}" -m 644
    done
    install_settings "$etc/settings.yaml" "$next"
    [ -f "$changes" ] || return 0
    "$version/bin/python" -I -m edge_ser_deploy.settings "$etc/settings.yaml" "$changes" >"$next" ||
        abort_install "The new version can't read the settings"
}

# While the link `fallback` exists, the new version is unconfirmed.
switch_version() {
    if [ -n "$previous" ] && [ -f "$unit" ] && [ ! -L "$opt/fallback" ]; then
        install_settings "$etc/settings.yaml" "$etc/settings.previous.yaml"
        install_file "$unit" "$opt/previous.service" -m 644
        remove_snapshots # A fallback must restore only what this upgrade saves.
        replace_link "$previous" "$opt/fallback"
    fi
    install_file "$payload/edge-ser.sh" /usr/local/bin/edge-ser -m 755
    install_file "$payload/uninstall.sh" /usr/local/sbin/edge-ser-uninstall -m 755
    say "Starting the listener."
    if ! { activate "$version" "$etc/settings.next.yaml" "$payload/edge-ser.service" && check_stays_running; }; then
        journalctl --unit edge-ser --lines 15 --no-pager || true
        abort_install "The new listener did not start"
    fi
    rm -f "$opt/fallback"
    sync
    remove_snapshots
}

fall_back_if_switching() {
    [ -L "$opt/fallback" ] || return 0
    say "Falling back to the last working version."
    restore_snapshot || say "The history stays upgraded; install a newer version to read it."
    activate "$(readlink "$opt/fallback")" "$etc/settings.previous.yaml" "$opt/previous.service" ||
        say "That does not start either; see: journalctl -u edge-ser"
    rm "$opt/fallback"
    sync
}

# The new listener takes a snapshot before it upgrades the history, which the earlier version then
# can't read. Only the new version knows both formats, and can carry over what it has recorded.
restore_snapshot() {
    local snapshots=("$data"/snapshot-format-*.sqlite3)
    ((${#snapshots[@]})) && [ ! "$opt/current" -ef "$opt/fallback" ] || return 0
    say "Restoring the history's snapshot, with the events recorded since."
    ! has_systemd || systemctl stop edge-ser.service || return
    setpriv --reuid=edge-ser --regid=edge-ser --init-groups \
        "$opt/current/bin/python" -I -m edge_ser.home.history.recovery.fallback "$data" && sync
}

remove_snapshots() { rm -f "$data"/snapshot-format-*.sqlite3*; }

activate() { # VERSION SETTINGS UNIT
    install_settings "$2" "$etc/settings.yaml" && install_file "$3" "$unit" -m 644 && replace_link "$1" "$opt/current" &&
        systemctl --quiet enable edge-ser.service || return
    has_systemd || return 0
    systemctl daemon-reload && systemctl restart edge-ser.service
}

check_stays_running() {
    has_systemd || return 0
    local process
    process=$(systemctl show --property MainPID --value edge-ser.service)
    sleep $OBSERVATION_S
    [ "$process" != 0 ] && [ -d "/proc/$process" ]
}

# `flash` adds this kernel parameter to a card, but a board that was reached over SSH lacks it.
enable_memory_cap() {
    local cmdline=/boot/firmware/cmdline.txt
    if [ -f $cmdline ] && ! grep -qw cgroup_enable=memory $cmdline; then
        sed -i -E '1s/[[:space:]]*$/ cgroup_enable=memory/' $cmdline
        say "The memory cap holds from the next boot on."
    fi
}

# For failures that a retry would not fix.
abort_install() {
    say "FAILED: $1."
    fall_back_if_switching
    [ -z "$previous" ] || say "The version that was installed stays, with its settings."
    clean_up
    exit 1
}

clean_up() {
    local directory
    for directory in "$opt"/versions/*; do
        # The marker goes first, so that a partly deleted version never counts as complete.
        [ "$directory" -ef "$opt/current" ] || { rm -f "$directory/complete" && sync && rm -rf "$directory"; }
    done
    rm -f "$etc"/settings.{changes,next}.yaml
    [ ! -f /etc/systemd/system/edge-ser-install.service ] ||
        systemctl --quiet disable edge-ser-install.service
    sync
}

install_file() { # SOURCE DESTINATION INSTALL_OPTIONS...: atomically
    install -D "${@:3}" "$1" "$2.part" && sync "$2.part" && mv -T "$2.part" "$2" && sync "${2%/*}"
}
install_settings() { install_file "$1" "$2" -m 640 -g edge-ser; }
replace_link() { ln -sfn "$1" "$2.part" && mv -T "$2.part" "$2" && sync; }
is_installed() { [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
has_systemd() { [ -d /run/systemd/system ]; }
say() { echo "$(date '+%F %T') $*" && sleep 0.1 && sync; } # The log must survive a power cut.

[ "$(id -u)" = 0 ] || { echo "edge-ser: run this with sudo" >&2 && exit 1; }
[ $# = 0 ] || { echo "usage: sudo sh $0" >&2 && exit 2; }
exec 9>/run/edge-ser-install.lock
flock --nonblock 9 || { echo "edge-ser: already installing; follow $log" >&2 && exit $EX_TEMPFAIL; }
# Endless retries must not fill the boot partition.
[ ! -f "$log" ] || { tail -n 500 "$log" >"$log.part" && mv "$log.part" "$log"; } || true
trap sync EXIT
main 2>&1 | tee --output-error=warn --append "$log"
