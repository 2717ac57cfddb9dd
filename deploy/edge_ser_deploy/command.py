"""`edge-ser flash`: put edge-ser on a Raspberry Pi's card, or into a directory for SSH."""

import argparse
import shlex
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import WebSettings
from edge_ser.home.system.data_directory import PASSWORD_FILE
from edge_ser.support.text import escape_unprintable
from edge_ser_deploy import card, payload, recordings
from edge_ser_deploy.copying import Content, Files, normalize_name, remove_files, write_files
from edge_ser_deploy.hook import PAYLOAD_ON_BOARD, build_hook_files
from edge_ser_deploy.inventory import INVENTORY_FILE, format_inventory, read_inventory
from edge_ser_deploy.options import add_settings_options, build_settings_files
from edge_ser_deploy.payload import FORMAT_FILE
from edge_ser_deploy.releases import RELEASES

_DIRECTORY_NAME = "edge-ser"
_LOG_FILE = "install.log"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("boot", type=Path, metavar="BOOT_DIRECTORY", help="the card's drive named bootfs")
    add_settings_options(parser)
    add("--clips", type=Path, metavar="DATA", help="labelled clips, for `evaluate` on the board")
    add("--noise", type=Path, metavar="DIR", help="recordings of noise, likewise")
    add("--new-password", action="store_true", help="replace the page's password")
    add("--release", choices=RELEASES, help="default: the card's, or both if it is unknown")
    add("--debian-mirror", metavar="URL", help="for PortAudio (default: Debian's own)")
    add("--bundle", action="store_true", help="write to any directory, to copy to a running board")


def run(arguments: argparse.Namespace) -> int:
    boot: Path = arguments.boot
    directory, is_card = boot / _DIRECTORY_NAME, not arguments.bundle
    _check_destination(boot, is_card)
    hook_files = build_hook_files(boot) if is_card else {}
    settings, settings_files = build_settings_files(arguments, directory)
    recording_files, evaluate_argv = _collect_recordings(arguments.clips, arguments.noise)
    releases = [RELEASES[arguments.release]] if arguments.release else card.detect_releases(boot)
    debs = payload.collect_debs(releases, arguments.debian_mirror)
    verified_files = payload.collect_software(releases) | debs | settings_files

    # Files are written in this order: the checksums after what they cover, and the hook last.
    files = verified_files | recording_files | payload.build_checksum_file(verified_files)
    is_first_boot = is_card and not (directory / _LOG_FILE).exists()
    has_password = (directory / PASSWORD_FILE).exists()
    password = None
    if arguments.new_password or (is_first_boot and not has_password):
        password, password_file = payload.generate_password()
        files |= password_file
    _write_destination(boot, files, hook_files)

    _print_next_step(boot, is_card, is_first_boot)
    if is_first_boot:
        _print_address(card.read_hostname(boot), settings.web)
    if password:
        payload.print_password(password)
    elif has_password or is_card:
        print("Password: as before; --new-password makes another")
    else:
        print("Password: the board's own; if it has no edge-ser yet, add --new-password")
    if arguments.clips:
        board_path = PAYLOAD_ON_BOARD if is_card else _DIRECTORY_NAME
        print(escape_unprintable(f"On the board: cd {board_path} && {shlex.join(evaluate_argv)}"))
    return 0


def _write_destination(boot: Path, files: Files, hook_files: Files) -> None:
    """Write the install directory and then the hook, and delete an earlier run's stale files."""
    directory = boot / _DIRECTORY_NAME
    previous = read_inventory(directory)
    # Previous clips and noise stay until replaced, and a password until it is installed.
    kept_roots = {"clips", "noise", PASSWORD_FILE} - {name.partition("/")[0] for name in files}
    current = {*files, *(name for name in previous if name.partition("/")[0] in kept_roots)}
    # The inventory precedes the files, so that it also covers an interrupted run.
    header = {FORMAT_FILE: files[FORMAT_FILE], INVENTORY_FILE: format_inventory(previous | current)}
    prefixed = {f"{_DIRECTORY_NAME}/{name}": data for name, data in {**header, **files}.items()}
    private_names = [f"{_DIRECTORY_NAME}/{name}" for name in payload.SECRET_FILES]
    write_files(boot, prefixed | dict(hook_files), private_names)
    remove_files(directory, set(map(normalize_name, previous)) - set(map(normalize_name, current)))
    write_files(directory, {INVENTORY_FILE: format_inventory(current)})


def _print_next_step(boot: Path, is_card: bool, is_first_boot: bool) -> None:
    if not is_card:
        directory = escape_unprintable(boot / _DIRECTORY_NAME)
        print(f"Copy {directory} to the board, and run: sudo sh {_DIRECTORY_NAME}/install.sh")
    elif is_first_boot and card.lacks_customisation(boot):
        print(
            "edge-ser is on the card, but the card has no user or Wi-Fi settings. Raspberry Pi "
            "Imager 1.x\ncan't write them for Trixie. Unless you set the board up another way, "
            "write the card again\nwith Imager 2.0 or later, and then run this again."
        )
    else:
        print("The card is ready. Eject it, boot the board, and give it a few minutes to install.")


def _print_address(hostname: str | None, web: WebSettings) -> None:
    if not web.enabled or web.is_local:
        print("Address:  none; the settings keep the page off the network")
        return
    caveat = "" if hostname else " (unless the board has another host name)"
    print(f"Address:  http://{hostname or 'raspberrypi'}.local:{web.port}{caveat}")


def _check_destination(boot: Path, is_card: bool) -> None:
    if is_card:
        card.check_boot_partition(boot)
    elif not boot.is_dir():
        raise EdgeSerError(f"{boot}: no such directory; create it first")
    # Its files get overwritten, so it must not be, say, a checkout of the same name.
    directory = boot / _DIRECTORY_NAME
    names = {normalize_name(path.name).removesuffix(".part") for path in directory.glob("[!.]*")}
    if directory.is_file() or (names and normalize_name(FORMAT_FILE) not in names):
        raise EdgeSerError(f"{directory}: was not written by `edge-ser flash`; move it away")


def _collect_recordings(
    clips: Path | None, noise: Path | None
) -> tuple[dict[str, Content], list[str]]:
    """Return the recordings to copy, and the argv that evaluates them on the board."""
    data_argument, files = recordings.collect_clip_files(clips) if clips else ("", {})
    argv = ["edge-ser", "evaluate", data_argument]
    if noise:
        return files | recordings.collect_noise_files(noise), [*argv, "--noise", "noise"]
    return files, argv
