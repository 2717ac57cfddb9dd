"""WSGI middleware that reads the client's address and scheme from a trusted reverse proxy."""

from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix


def trust_proxies(app: WSGIApplication, proxies: Iterable[str]) -> WSGIApplication:
    """Wrap `app` so that it applies X-Forwarded-For and X-Forwarded-Proto from `proxies` only.

    Args:
        app: The application to wrap.
        proxies: IP addresses or networks. Of a list in a header, only the last value is used,
            since the client controls the others.
    """
    networks = [ip_network(proxy, strict=False) for proxy in proxies]
    proxied_app = ProxyFix(app, x_for=1, x_proto=1)

    def dispatch_request(
        environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        is_trusted = any(ip_address(environ["REMOTE_ADDR"]) in network for network in networks)
        return (proxied_app if is_trusted else app)(environ, start_response)

    return dispatch_request
