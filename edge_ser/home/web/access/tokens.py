"""The random token that authenticates clients while no password is set."""

import re
import secrets
from contextlib import suppress
from pathlib import Path

from edge_ser.home.settings import WebSettings
from edge_ser.home.system.data_directory import DataDirectory

_TOKEN = re.compile(r"[0-9a-f]{48}")


def get_token_path(directory: DataDirectory) -> Path:
    return directory.path / "page.token"


def generate_token() -> str:
    return secrets.token_hex(24)


def load_or_create_token(directory: DataDirectory) -> str:
    """Return the token in `directory`, after creating it if it is missing or malformed.

    Raises:
        OSError, EdgeSerError: A new token can't be written.
    """
    with suppress(OSError, ValueError):
        if _TOKEN.fullmatch(token := get_token_path(directory).read_text().strip()):
            return token
    token = generate_token()
    directory.write(get_token_path(directory), f"{token}\n".encode())
    return token


def build_login_link(settings: WebSettings, token: str) -> str:
    return f"{settings.url}/login?token={token}"
