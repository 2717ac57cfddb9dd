"""The data directory, in which every file is for the directory's owner alone."""

import os
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.support.atomic_write import replace_atomically

PASSWORD_FILE = "password.hash"


class DataDirectory:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise EdgeSerError(f"{path}: not a directory; give --data-dir a directory")
        if path.exists() and not os.access(path, os.R_OK | os.X_OK):
            raise EdgeSerError(
                f"{path}: belongs to another user; run this as that user, or as root"
            )
        self.path = path
        self.history = path / "history.sqlite3"
        self.reserve = path / "history.reserve"
        self.state = path / "state.json"
        self.password = path / PASSWORD_FILE
        self.socket = path / "listener.socket"

    def create(self) -> None:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            # A directory that holds other things keeps its mode; our files protect themselves.
            if self.path.stat().st_mode & 0o077 and not any(self.path.iterdir()):
                self.path.chmod(0o700)
        except OSError as error:
            raise EdgeSerError(
                f"{self.path}: {error.strerror}; choose another --data-dir"
            ) from None

    def write(self, path: Path, content: bytes) -> None:
        self.create()
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
            self.chown_to_owner(temporary_path)

    def touch(self, path: Path) -> None:
        self.create()
        if not path.exists():
            path.touch(0o600)
            self.chown_to_owner(path)

    def chown_to_owner(self, path: Path) -> None:
        """What a command makes under sudo, the service must still be able to read."""
        if hasattr(os, "geteuid") and not os.geteuid():
            owner = self.path.stat()
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
