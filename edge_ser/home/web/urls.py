"""Relative URLs, with which the page works under any sub-path of a reverse proxy.

Every URL is relative to the application's root, which templates declare in `<base>`.
"""

from urllib.parse import urlencode

from flask import redirect, request
from werkzeug.wrappers import Response


def get_root_url() -> str:
    """Return the application's root, relative to the current request's URL."""
    return "../" * (request.path.count("/") - 1) or "./"


def build_url(path: str, /, **arguments: object) -> str:
    """Return `path` with a query string of those `arguments` that are not None."""
    query = urlencode({name: value for name, value in arguments.items() if value is not None})
    return f"{path}?{query}" if query else path


def redirect_to(url: str) -> Response:
    """Return a 303 response. `url` is relative to the application's root."""
    return redirect(get_root_url() + url, 303)
