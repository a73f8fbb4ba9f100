#!/bin/sh
# Installs or upgrades edgemon as a systemd service. It is safe to run again.
set -eu
umask 022

usage() {
    cat <<'END'
Usage: sudo systemd/install.sh [OPTION]...

  --profile NAME   The first config is written for this shipped profile.  [default: fall]
  --config FILE    The first config is a copy of this file.
  --operator USER  Let this user run `edgemon status`, `ack` and `export`. May be repeated.
  --web            Also start the web page.
  --program FILE   Use this `edgemon` command, in place of building one in /opt/edgemon.
  --root DIR       Install under DIR, to look at the result. Nothing is started.
  --dry-run        Print the commands, and change nothing.

An existing /etc/edgemon/site.toml is never changed.
END
}

refuse() {
    echo "install.sh: $*" >&2
    exit 2
}

run() {
    echo "+ $*"
    [ -n "$dry_run" ] || "$@"
}

exists() {
    [ -e "$1" ] || [ -L "$1" ]
}

read_options() {
    profile=fall first_config='' operators='' web='' program='' root='' dry_run=''
    while [ $# -gt 0 ]; do
        case $1 in
        --*=*) option=${1%%=*} value=${1#*=} && shift && set -- "$option" "$value" "$@" ;;
        esac
        case $1 in
        -h | --help) usage && exit ;;
        -n | --dry-run) dry_run=yes && shift && continue ;;
        --web) web=yes && shift && continue ;;
        --profile) profile=${2-} ;;
        --config) first_config=${2-} ;;
        --operator) operators="$operators ${2-}" ;;
        --program) program=${2-} ;;
        --root) root=${2-} ;;
        *) refuse "there is no option $1. See --help." ;;
        esac
        [ -n "${2-}" ] || refuse "$1 needs a value."
        shift 2
    done
}

check_options() {
    [ -n "$dry_run$root" ] || [ "$(id -u)" = 0 ] || refuse "run it with sudo, or with --dry-run."
    [ -n "$dry_run$root" ] || [ -d /run/systemd/system ] || refuse "this computer does not run systemd."
    [ -z "$root" ] || root=$(realpath -m -- "$root")
    [ -z "$first_config" ] || [ -f "$first_config" ] || refuse "$first_config: there is no such file."
    [ -f "$source/edge/profiles/$profile.toml" ] || refuse "$profile is not a shipped profile. Use --config."
    for user in $operators; do
        if [ -n "$root" ]; then cut -d: -f1 "$root/etc/passwd" | grep -qxFe "$user"; else id -- "$user"; fi \
            >/dev/null 2>&1 || refuse "there is no user $user."
    done
    if [ -n "$program" ]; then
        { [ -f "$program" ] && [ -x "$program" ]; } || refuse "$program: is not a program."
        program=$(realpath -- "$program")
        case $root:$program in
        :/home/* | :/root/* | :/tmp/*) refuse "$program: the service cannot see it there. Leave out --program." ;;
        esac
    else
        "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
            refuse "$python must be Python 3.11 or later, with venv. Run: apt-get install python3-venv"
    fi
}

# Beside the release in use, so that a build that fails leaves the running one whole.
build_program() {
    release=$root/opt/edgemon/release-$(date +%Y%m%d-%H%M%S)-$$
    [ -n "$dry_run" ] || trap 'rm -rf "$release"' EXIT
    run "$python" -m venv "$release"
    run "$release/bin/pip" install --quiet --disable-pip-version-check "${source}[web,notify,ble]"
    program=$release/bin/edgemon
}

make_users() {
    run install -D -m 644 "$source/systemd/edgemon.sysusers" "$root/etc/sysusers.d/edgemon.conf"
    if [ -z "$root" ] || [ "$(id -u)" = 0 ]; then
        run systemd-sysusers --root="$root/" "$root/etc/sysusers.d/edgemon.conf"
        for user in $operators; do
            run systemd-sysusers --root="$root/" --inline "m $user edgemon"
        done
    fi
}

write_first_config() {
    "$program" init "$profile" -o "$config"
    printf '\n[control]\nsocket = "/run/edgemon/control.sock"   # in memory, so that ack outlives the disk\n' \
        >>"$config"
}

make_config() {
    folder=$root/etc/edgemon config=$root/etc/edgemon/site.toml
    if ! exists "$folder"; then
        # Files that are put here later join the group, and nobody outside it can reach them.
        run install -d -m 2750 "$folder"
    fi
    if [ -z "$root" ] || [ "$(id -u)" = 0 ]; then
        group=$(awk -F: '$1 == "edgemon" { print $3 }' "$root/etc/group" 2>/dev/null || true)
        run chgrp "${group:-edgemon}" "$folder"
    fi
    if exists "$config"; then
        echo "$config is kept as it is${first_config:+, and $first_config is not used}." >&2
    elif [ -n "$first_config" ]; then
        run install -m 640 -- "$first_config" "$config"
    else
        run write_first_config
    fi
    # A config's default database lies beside it, where the service may not write.
    exists "$folder/monitor.db" || run ln -s ../../var/lib/edgemon/monitor.db "$folder/monitor.db"
    exists "$root/etc/credstore" || run install -d -m 700 "$root/etc/credstore"
    run "$program" check "$config" || refuse "nothing was started. Correct $config, and run this again."
}

switch_over() {
    command=$root/usr/local/bin/edgemon
    run mkdir -p "${command%/*}"
    [ "$program" = "$command" ] || run ln -sfn "$program" "$command"
    trap - EXIT
    run install -D -m 644 -t "$root/etc/systemd/system" "$source"/systemd/*.service
    run install -D -m 644 -t "$root/etc/udev/rules.d" "$source"/systemd/*.rules
    run systemctl --root="$root/" --quiet enable edgemon.service ${web:+edgemon-web.service}
    if [ -z "$root" ]; then
        run udevadm control --reload || echo "udev is not running, so its rule will apply later." >&2
        run systemctl daemon-reload
        run systemctl restart edgemon.service || refuse "the daemon did not start. See: journalctl -u edgemon"
        if [ -n "$web" ]; then how=restart; else how=try-restart; fi
        run systemctl "$how" edgemon-web.service
    fi
    for old in "$root"/opt/edgemon/release-*; do
        [ ! -d "$old" ] || [ "$program" = "$old/bin/edgemon" ] || run rm -rf "$old"
    done
}

source=$(realpath -- "$(dirname -- "$0")/..")
python=${PYTHON:-/usr/bin/python3}
read_options "$@"
check_options
[ -n "$program" ] || build_program
make_users
make_config
switch_over
[ -n "$dry_run" ] || echo "Installed. After editing $config, run: systemctl restart edgemon" >&2
