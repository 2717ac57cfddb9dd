"""`edge-ser password`"""

import argparse
import sys
from getpass import getpass

from edge_ser.commands.home import options
from edge_ser.errors import EdgeSerError
from edge_ser.home.web.access.tokens import build_login_link, get_token_path, load_or_create_token
from edge_ser.home.web.passwords import MAX_LENGTH, hash_password


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It asks for the password, or reads it from standard input."
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--remove", action="store_true", help="log in by a new link instead; for this computer only"
    )
    modes.add_argument(
        "--link", action="store_true", help="print the login link of a page without a password"
    )
    options.add_home_options(parser)


def run(arguments: argparse.Namespace) -> int:
    directory = options.resolve_data_directory(arguments)
    if not arguments.remove and not arguments.link:
        directory.write(directory.password, f"{hash_password(_read_new_password())}\n".encode())
        get_token_path(directory).unlink(missing_ok=True)
        print(f"The password for {directory.path} is set, and everyone is logged out.")
        return 0
    web = options.resolve_settings(arguments).web
    if arguments.link and directory.password.exists():
        raise EdgeSerError(f"the page has a password, and so no link; log in at {web.url}")
    if not web.is_local:
        raise EdgeSerError("a page on the network needs a password; first change `web.host`")
    if arguments.remove:
        get_token_path(directory).unlink(missing_ok=True)
    link = build_login_link(web, load_or_create_token(directory))
    if arguments.remove:
        directory.password.unlink(missing_ok=True)
        print("The page has no password now, and everyone is logged out. Log in with this link:")
    print(link)
    return 0


def _read_new_password() -> str:
    try:
        if not sys.stdin.isatty():
            return sys.stdin.readline(MAX_LENGTH + 2).rstrip("\r\n")
        password = getpass("New password: ")
        if getpass("Once more: ") == password:
            return password
    except (EOFError, UnicodeDecodeError):
        raise EdgeSerError("no password could be read; nothing was changed") from None
    raise EdgeSerError("the two passwords differ; nothing was changed")
