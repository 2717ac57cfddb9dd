"""A paho client for the configured broker, with an explanation of each connection failure."""

import socket
import ssl
import sys
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import MqttSettings

_KEEPALIVE_S = 30
_MAX_RETRY_DELAY_S = 8


def create_client(
    settings: MqttSettings,
    client_id: str,
    on_ready: Callable[[], None],
    on_problem: Callable[[str], None],
) -> Client:
    """Create a client that connects and reconnects automatically from `loop_start` on.

    Args:
        on_ready: Called at each successful connection.
        on_problem: Receives the reason for each failure.

    Raises:
        EdgeSerError: `settings.ca_file` is not a readable PEM certificate.
    """
    port = settings.port or (8883 if settings.tls else 1883)
    broker = f"the broker at {settings.host}:{port}"
    was_refused = False

    def on_connect(_client: Client, _data: Any, _flags: Any, reason: Any, _extras: Any) -> None:
        nonlocal was_refused
        if was_refused := reason.is_failure:
            on_problem(f"{broker} refuses: {reason}; check `mqtt.username` and `mqtt.password`")
        else:
            on_ready()

    def on_connect_fail(_client: Client, _data: Any) -> None:
        error = sys.exception()  # paho passes none, but calls this while it handles one.
        on_problem(f"can't reach {broker}: {_describe_failure(error)}")

    def on_disconnect(_client: Client, _data: Any, _flags: Any, reason: Any, _extras: Any) -> None:
        if reason.is_failure and not was_refused:
            on_problem(
                f"{broker} closed the connection; if that lasts, check `mqtt.port` and `mqtt.tls`"
            )

    client = Client(CallbackAPIVersion.VERSION2, client_id)
    client.on_connect, client.on_disconnect = on_connect, on_disconnect
    client.on_connect_fail = on_connect_fail
    client.reconnect_delay_set(max_delay=_MAX_RETRY_DELAY_S)
    client.username_pw_set(settings.username, settings.password)
    if settings.tls:
        client.tls_set_context(_create_tls_context(settings.ca_file))
    client.connect_async(str(settings.host), port, _KEEPALIVE_S)
    return client


def _create_tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        reason = "not a certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise EdgeSerError(
            f"{ca_file}: {reason}; set `mqtt.ca_file` to a PEM certificate"
        ) from None
    if ca_file:
        # Python 3.13 demands extensions that an authority made as in mosquitto-tls(7) lacks.
        # The signature, the dates and the broker's name are still checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _describe_failure(error: BaseException | None) -> str:
    """Return why a connection failed, and which settings to check."""
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = error.verify_message.rstrip(".")
        return f"its certificate is not trusted ({reason}); check `mqtt.ca_file` and `mqtt.host`"
    if isinstance(error, ssl.SSLError):
        return "encryption failed; check `mqtt.tls`, `mqtt.port` and `mqtt.ca_file`"
    if isinstance(error, socket.gaierror):
        return "the host name does not resolve; check the network and `mqtt.host`"
    return "it does not answer; check that it runs, and check `mqtt.host` and `mqtt.port`"
