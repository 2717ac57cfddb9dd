"""The page behind nginx, under a sub-path, and in a frame."""

import http.client
import re
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from edge_ser.home.listener import Listener
from edge_ser.home.settings import Settings, WebSettings
from edge_ser.home.web.access.throttle import FAILURES_BEFORE_BACKOFF
from edge_ser.home.web.access.tokens import load_or_create_token
from edge_ser.home.web.passwords import hash_password
from edge_ser.home.web.server import start_web_server
from skips import SEARCH_PATH, require_programs

from ..harness import TIMEOUT_S, find_free_port, is_port_open, kill_process, wait_until
from ..insights.events import make_utterances, store_day
from .site import DAY, click_button, click_link

DOCS = Path(__file__).parents[3] / "docs" / "page.md"
PASSWORD = "the password"
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; {location} }}
  server {{
    listen 127.0.0.1:{dashboard_port}; default_type text/html;
    return 200 '<iframe src="http://127.0.0.1:{port}/mood/" width="340" height="700"></iframe>';
  }}
}}
"""


@pytest.fixture
def nginx_factory(fake_home, data_directory, tmp_path):
    """Runs a listener behind nginx, with the `location` block of the docs."""
    require_programs("nginx")
    data_directory.write(data_directory.password, hash_password(PASSWORD).encode())
    with ExitStack() as stack:

        def start_nginx(allows_frame=False, **web_settings):
            """Return the ports of the proxy and of another origin that frames it."""
            port, dashboard_port = find_free_port(), find_free_port()
            origins = (f"http://127.0.0.1:{dashboard_port}",) * allows_frame
            web = WebSettings(port=find_free_port(), frame_origins=origins, **web_settings)
            start_web_server(stack.enter_context(fake_home(web=web)).listener)
            [location] = re.findall(r"```nginx\n(.*?)```", DOCS.read_text(), re.S)
            location = location.replace("8737", str(web.port))
            config = NGINX_CONFIG.format(
                port=port, dashboard_port=dashboard_port, location=location
            )
            (tmp_path / "nginx.conf").write_text(config)
            command = "nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"
            stack.callback(kill_process, subprocess.Popen(command, env={"PATH": SEARCH_PATH}))
            wait_until(lambda: is_port_open(port))
            return port, dashboard_port

        yield start_nginx


def log_in(scope):
    scope.get_by_label("Password").fill(PASSWORD)
    click_button(scope, "Log in")


@pytest.mark.parametrize("has_javascript", [True, False])
def test_sub_path_links_and_forms(browser, nginx_factory, data_directory, has_javascript):
    store_day(data_directory, DAY, make_utterances("19:41", 20, "angry"))
    root_url, responses = f"http://127.0.0.1:{nginx_factory()[0]}/mood/", []
    with browser.new_context(java_script_enabled=has_javascript) as context:
        page = context.new_page()
        page.on("response", responses.append)
        page.goto(root_url)
        log_in(page)
        expect(page).to_have_url(root_url)
        assert [cookie["path"] for cookie in context.cookies()] == ["/mood"]
        page.goto(f"{root_url}week?date={DAY}")
        page.get_by_label("Mon 03:").click()
        click_button(page, "Mute")
        expect(page.locator("#now .large")).to_have_text("Muted")
        click_button(page, "Wrong")
        expect(page.locator("#episodes")).to_contain_text("Marked as wrong")
        click_link(page, "Manage")
        with page.expect_download():
            click_button(page, "Export CSV")
        page.get_by_label("First day").fill("2021-01-01")
        page.get_by_label("Last day").fill(DAY)
        click_button(page, "Export CSV")  # Its error page has a URL below /api.
        expect(page.locator("#export .failure")).to_contain_text("earlier time first")
        click_button(page, "Unmute")
        expect(page.locator("#now .state")).to_contain_text("Listening")
        click_button(page, "Log out")
        expect(page).to_have_url(f"{root_url}login")
    assert all(response.url.startswith(root_url) for response in responses)
    assert [response.status for response in responses if response.status >= 400] == [400]


@pytest.mark.parametrize(("proxies", "expected_status"), [(("127.0.0.1",), 200), ((), 429)])
def test_throttle_behind_proxy(nginx_factory, proxies, expected_status):
    port, _ = nginx_factory(trusted_proxies=proxies)

    def request_status(client_address, password, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, TIMEOUT_S, (client_address, 0))
        with closing(connection):
            headers["Authorization"] = f"Bearer {password}"
            connection.request("GET", "/mood/api/status", headers=headers)
            return connection.getresponse().status

    for index in range(FAILURES_BEFORE_BACKOFF):
        assert request_status("127.0.0.2", f"wrong-{index}") == 401
    assert request_status("127.0.0.2", PASSWORD, **{"X-Forwarded-For": "127.0.0.9"}) == 429
    assert request_status("127.0.0.3", PASSWORD) == expected_status


def test_frame_from_listed_origin(page, nginx_factory):
    page.goto(f"http://127.0.0.1:{nginx_factory(allows_frame=True)[1]}")
    frame = page.frame_locator("iframe")
    log_in(frame)
    click_button(frame, "Mute")
    expect(frame.locator("#now .large")).to_have_text("Muted")


def test_frame_blocked_by_default(page, nginx_factory):
    with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
        page.goto(f"http://127.0.0.1:{nginx_factory()[1]}")
    expect(page.frame_locator("iframe").get_by_label("Password")).to_have_count(0)


@pytest.mark.parametrize(
    ("peer", "origins", "expected"),
    [
        ("127.0.0.1", ("https://ha.example",), {"Secure", "SameSite=None", "Partitioned"}),
        ("127.0.0.1", (), {"Secure", "SameSite=Lax"}),
        ("127.0.0.2", ("https://ha.example",), {"SameSite=Lax"}),
    ],
)
def test_cookie_attributes_by_scheme(client_factory, data_directory, peer, origins, expected):
    web = WebSettings(trusted_proxies=("127.0.0.0/31",), frame_origins=origins)
    client = client_factory(False, Listener(Settings(web=web), data_directory, print))
    response = client.get(
        f"/login?token={load_or_create_token(data_directory)}",
        headers={"X-Forwarded-Proto": "https"},
        environ_base={"REMOTE_ADDR": peer},
    )
    attributes = response.headers["Set-Cookie"].split("; ")
    assert {name for name in attributes if name.startswith(("S", "Part"))} == expected
