"""Protection against cross-site requests, framing and DNS rebinding."""

import ipaddress
import socket
from urllib.parse import urlsplit

from flask import Response, abort, request

from edge_ser.home.settings import WebSettings

_CONTENT_SECURITY_POLICY = "default-src 'self'; base-uri 'self'; form-action 'self'"
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With `no-referrer`, forms would send `Origin: null`.
    "X-Content-Type-Options": "nosniff",
}


def check_request_origin(settings: WebSettings) -> None:
    """Abort with 403 if the Host header is unknown, or if another site sent an unsafe method."""
    # DNS rebinding resolves a foreign name to this server, so only known names are served.
    if not _is_allowed_host(request.headers.get("Host", ""), settings):
        abort(403, "The page does not go by this name. Add it to `web.names` in the settings.")
    if request.method not in ("GET", "HEAD") and _is_cross_site():
        abort(
            403,
            "This request came from another site, or through a proxy that changed its Host header.",
        )


def add_security_headers(settings: WebSettings, response: Response) -> Response:
    """Add the content security policy and related headers to `response`, and return it."""
    ancestors = " ".join(origin.removesuffix("/") for origin in settings.frame_origins) or "'none'"
    policy = f"{_CONTENT_SECURITY_POLICY}; frame-ancestors {ancestors}"
    response.headers.update(_HEADERS | {"Content-Security-Policy": policy})
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _is_allowed_host(host: str, settings: WebSettings) -> bool:
    hostname = socket.gethostname()
    mdns_name = f"{hostname.partition('.')[0]}.local"
    allowed_names = "localhost", hostname, mdns_name, settings.host, *settings.names
    try:
        name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
        return name in map(str.lower, allowed_names) or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _is_cross_site() -> bool:
    """Return whether a browser reports another origin. Other clients send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers["Host"]
