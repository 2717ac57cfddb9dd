"""An in-process server for a listener's page, with configurable latency, and browser helpers."""

import logging
import re
import shutil
import threading
from html import unescape

from werkzeug.serving import make_server

from edge_ser.home.web.access.tokens import load_or_create_token
from edge_ser.home.web.app import create_app

from ..harness import BROWSER_FLAGS

ACCEPT_HTML = {"Accept": "text/html"}
DAY = "2020-02-03"


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def click_link(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def extract_text(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Site:
    def __init__(self, listener):
        self.listener, self._app = listener, create_app(listener)
        self.response_delays_s = {}  # By path: the delay after the request was handled.
        self.stalled_paths = set()  # Their requests are never handled or answered.
        self.requests = []  # The method and path of each handled request.
        self._closed = threading.Event()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, self._handle_request, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.login_link = f"{self.url}/login?token={load_or_create_token(listener.directory)}"
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()

    def _handle_request(self, environ, start_response):
        path = environ["PATH_INFO"]
        if path in self.stalled_paths:
            self._closed.wait(60)
            start_response("504 Gateway Timeout", [])
            return []
        body = self._app(environ, start_response)
        self.requests.append((environ["REQUEST_METHOD"], path))
        self._closed.wait(self.response_delays_s.get(path, 0))
        return body

    @property
    def posted_paths(self):
        return [path for method, path in self.requests if method == "POST"]

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
