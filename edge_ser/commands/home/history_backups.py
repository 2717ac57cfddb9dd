"""The actions of `edge-ser history` that write and restore backups."""

import argparse
import logging
from pathlib import Path

from edge_ser.commands.home import options
from edge_ser.commands.home.editing import RemoteListener
from edge_ser.home.history.backup import COMPLETE_BACKUP_NOTICE, write_backup
from edge_ser.home.history.database import translate_errors
from edge_ser.home.history.recovery.restore import RestoreResult, import_erasures, restore_backup
from edge_ser.home.people.corrections import clear_corrections
from edge_ser.home.people.restoring import restore_calibrations, restore_settings, restore_voices
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)


def create_backup(directory: DataDirectory, arguments: argparse.Namespace) -> None:
    """Run `--backup`."""
    settings_path = options.get_settings_path(arguments)
    write_backup(directory, arguments.backup, arguments.complete, settings_path)
    log.info("backed up to %s", arguments.backup)
    if arguments.complete:
        print(COMPLETE_BACKUP_NOTICE)


def restore_backups(directory: DataDirectory, arguments: argparse.Namespace) -> None:
    """Run `--restore`."""
    for path in arguments.restore:  # First, so that the order of the files does not matter.
        import_erasures(directory, path)
    restored_count = omitted_count = 0
    try:
        for path in arguments.restore:
            result = restore_backup(directory, path, arguments.room, arguments.include_erased)
            restored_count += result.restored_count
            omitted_count += result.omitted_count
            with translate_errors(directory.path):
                clear_corrections(directory)
                if not arguments.room:  # With --room, the backup is another listener's.
                    _restore_files(directory, result, options.get_settings_path(arguments))
    finally:
        RemoteListener(directory).reload_adaptation()
    print(f"Events restored: {restored_count:,}.")
    if omitted_count:
        log.warning(
            "events left out, since they were erased after the backup: %s; "
            "--include-erased restores them",
            f"{omitted_count:,}",
        )


def _restore_files(
    directory: DataDirectory, result: RestoreResult, settings_path: Path | None
) -> None:
    if names := restore_voices(directory, result):
        print(f"Voice prints restored: {escape_unprintable(', '.join(names))}.")
    if calibration_count := restore_calibrations(directory, result):
        print(f"Calibrations restored: {calibration_count}.")
    settings_path = settings_path or options.get_default_settings_path()
    if (path := restore_settings(directory, result, settings_path)) == settings_path:
        print(f"Settings restored to {path}. Restart the listener to use them.")
    elif path:
        print(f"{settings_path} is unchanged. The backup's settings differ, and are in {path}.")
