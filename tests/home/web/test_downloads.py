"""Clients that request a large export and never read it."""

import http.client
import socket
from contextlib import ExitStack, closing

from edge_ser.home.listener import Listener
from edge_ser.home.settings import Settings, WebSettings
from edge_ser.home.web import api, server
from edge_ser.home.web.access.tokens import load_or_create_token
from edge_ser.home.web.downloads import MAX_DOWNLOADS

from ..harness import TIMEOUT_S, find_free_port, wait_until


def test_stalled_exports_time_out_and_leave_mute_available(data_directory, monkeypatch):
    # Far more than the kernel buffers, without the cost of storing that many events.
    monkeypatch.setattr(api, "export_events", lambda *_, **__: iter(["x" * 100_000] * 1000))
    monkeypatch.setattr(server, "STALL_TIMEOUT_MS", 6000)
    web = WebSettings(port=find_free_port())
    listener = Listener(Settings(web=web), data_directory, print)
    server.start_web_server(listener)
    headers = {"Authorization": f"Bearer {load_or_create_token(data_directory)}"}

    with ExitStack() as stack:

        def request_status(method, path):
            client = http.client.HTTPConnection(web.host, web.port, timeout=TIMEOUT_S)
            stack.enter_context(closing(client)).connect()
            client.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
            client.request(method, path, headers=headers)
            response = stack.enter_context(client.getresponse())
            if response.status != 200:
                client.close()
            return response.status

        statuses = [request_status("GET", "/api/events") for _ in range(MAX_DOWNLOADS + 4)]
        assert statuses == [200] * MAX_DOWNLOADS + [503] * 4
        assert request_status("POST", "/api/mute") == 200
        assert listener.get_status().muted
        wait_until(lambda: request_status("GET", "/api/events") == 200)
