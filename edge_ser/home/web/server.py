"""The HTTP server, which runs on threads in the listener's process."""

import logging
import socket
import threading

from waitress.server import create_server

from edge_ser.errors import EdgeSerError
from edge_ser.home.listener import Listener
from edge_ser.home.settings import WebSettings
from edge_ser.home.system import systemd
from edge_ser.home.web.access.tokens import build_login_link
from edge_ser.home.web.app import create_app
from edge_ser.home.web.downloads import MAX_DOWNLOADS, OUTPUT_BUFFER_BYTES

MAX_BODY_BYTES = 16_384  # Enough for the keys of one page of events.
MAX_HEADER_BYTES = 16_384
MAX_CONNECTIONS = 50
STALL_TIMEOUT_MS = 60_000
_RESERVED_THREADS = 4  # Downloads can never occupy these.

log = logging.getLogger(__name__)


def start_web_server(listener: Listener) -> None:
    """Serve the page and the API until the process ends, and log the URL.

    Raises:
        EdgeSerError: The address can't be bound, or a password is required and not set.
    """
    settings, app = listener.settings.web, create_app(listener)
    secret = app.extensions["authenticator"].read_secret()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is normal.
    try:
        server = create_server(
            app,
            listen=_list_bind_addresses(settings),
            ident="edge-ser",
            threads=MAX_DOWNLOADS + _RESERVED_THREADS,
            max_request_body_size=MAX_BODY_BYTES,
            max_request_header_size=MAX_HEADER_BYTES,
            connection_limit=MAX_CONNECTIONS,
            outbuf_high_watermark=OUTPUT_BUFFER_BYTES,
            channel_timeout=30,
            asyncore_loop_timeout=10,
            log_socket_errors=False,
            clear_untrusted_proxy_headers=False,  # `trust_proxies` decides which ones apply.
        )
    except (OSError, ValueError) as error:
        raise EdgeSerError(
            f"can't serve the page at {settings.url}: {error}; change `web.port` or `web.host`"
        ) from None
    # waitress times out only idle connections. With this, Linux drops a client that stops reading.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        option = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALL_TIMEOUT_MS
        server.adj.socket_options = [*server.adj.socket_options, option]
    threading.Thread(target=server.run, daemon=True).start()
    if secret.is_password:
        log.info("the page is at %s", settings.url)
    elif systemd.is_stdout_journal():  # Other users may be allowed to read the journal.
        log.info("the page is at %s; `edge-ser password --link` prints a login link", settings.url)
    else:
        log.info("the page is at %s", build_login_link(settings, secret.value))


def _list_bind_addresses(settings: WebSettings) -> str:
    """Return waitress's `listen` value. It sets IPV6_V6ONLY, so "::" needs an IPv4 socket too."""
    hosts = ("::", "0.0.0.0") if settings.host == "::" else (settings.host,)
    return " ".join(f"{f'[{host}]' if ':' in host else host}:{settings.port}" for host in hosts)
