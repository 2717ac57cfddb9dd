"""Stream URLs: validation, and a form without credentials. No message here quotes its input."""

import re
from urllib.parse import urlsplit

from edge_ser.errors import EdgeSerError

SCHEMES = "rtsp", "rtsps", "http", "https", "tcp", "wyoming", "rtmp", "rtmps", "srt", "udp"
_SCHEMES_WITHOUT_DEFAULT_PORT = "tcp", "wyoming", "srt", "udp"
_ENCODING_ADVICE = "in a user name or password, write / as %2F, ? as %3F, # as %23 and @ as %40"


def is_url(text: str) -> bool:
    return bool(re.match(r"\s*[A-Za-z][A-Za-z0-9+]+://", text))


def validate_url(url: str) -> None:
    """Raise EdgeSerError unless `url` has a supported scheme, a host and any required port."""
    try:
        parts = urlsplit(url)
        port, host = parts.port, (parts.hostname or "").encode("idna")
    except ValueError:
        raise EdgeSerError(f"the URL's host or port is invalid; {_ENCODING_ADVICE}") from None
    if parts.scheme not in SCHEMES or not url.lower().startswith(f"{parts.scheme}://"):
        raise EdgeSerError(f"the URL must begin with one of {', '.join(SCHEMES)}, and ://")
    # With an unescaped delimiter in the password, a part of it would be taken for the host.
    if "@" in parts.path + parts.query + parts.fragment:
        raise EdgeSerError(f"the URL has an @ after its host; {_ENCODING_ADVICE}")
    if re.search(r"[\s\x00-\x1f]", url):
        raise EdgeSerError("the URL contains white space; write a space as %20")
    if not host:
        raise EdgeSerError("the URL has no host")
    if not port and parts.scheme in _SCHEMES_WITHOUT_DEFAULT_PORT:
        raise EdgeSerError(f"the URL has no port; write it as {parts.scheme}://HOST:PORT")


def redact_url(url: str) -> str:
    """Return `scheme://host:port` of a valid URL. Cameras put secrets in paths and queries too."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
