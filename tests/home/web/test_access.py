"""Authentication and origin checks."""

import base64
import json
import socket
import stat

import pytest
from werkzeug.exceptions import TooManyRequests

from edge_ser.home.web import server
from edge_ser.home.web.access import throttle
from edge_ser.home.web.passwords import hash_password

from ..harness import is_port_open, wait_until
from .site import ACCEPT_HTML

ANONYMOUS = {"Authorization": ""}
PRIVATE_PATHS = "/api/status", "/api/events", "/api/day", "/api/people", "/metrics"


def build_basic_header(password):
    return {"Authorization": "Basic " + base64.b64encode(f":{password}".encode()).decode()}


def test_guard_rejects_foreign_hosts_origins_and_large_requests(service_factory):
    service = service_factory(web={"names": ["mood.example"]}).start()
    for name in "localhost", f"{socket.gethostname().split('.')[0]}.local", "MOOD.example", "[::1]":
        assert service.request("/login", headers={"Host": f"{name}:{service.port}"}).status == 200
    for name in "other.example", "127.0.0.1.other.example", "localhost.other.example":
        assert service.request("/api/status", headers={"Host": name}).status == 403
    # Since 3.1.1, waitress itself rejects a malformed Host with 400.
    assert service.request("/api/status", headers={"Host": "["}).status in (400, 403)

    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{service.port + 1}"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert service.request("/api/mute", {}, headers).status == 403
    assert service.request("/api/mute").status == 405
    assert service.request("/api/mute", {"padding": "x" * server.MAX_BODY_BYTES}).status == 413
    assert service.request("/", headers={"Padding": "x" * 17_000}).status == 431
    assert not service.get_status()["muted"]
    assert json.loads(service.request("/api/mute", {}, {"Origin": service.url}).text)["muted"]


def test_server_on_network_requires_password(service_factory, cli):
    result = cli("listen", *service_factory(web={"host": "0.0.0.0"}).options, status=1)
    assert "edge-ser password" in result.stderr


def test_server_port_in_use(service_factory, cli):
    service = service_factory()
    with socket.create_server(("127.0.0.1", service.port)):
        assert "change `web.port`" in cli("listen", *service.options, status=1).stderr


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")
def test_server_ipv6_wildcard_accepts_ipv4(service_factory, cli):
    service = service_factory(web={"host": "::"})
    cli("password", *service.options, input="the password\n")
    service.start()
    assert is_port_open(service.port)
    for host in "127.0.0.1", "[::1]":
        service.url = f"http://{host}:{service.port}"
        response = service.request("/api/status", headers=build_basic_header("the password"))
        assert response.status == 200


def test_token_guards_all_but_minimal_health(service, cli):
    for path in *PRIVATE_PATHS, "/api/backup":
        assert service.request(path, headers=ANONYMOUS).status == 401
    assert service.request("/api/mute", {}, ANONYMOUS).status == 401
    assert "--link" in service.request("/", headers=ANONYMOUS).text
    assert service.request("/login?token=", headers=ANONYMOUS).status == 403
    assert json.loads(service.request("/health", headers=ANONYMOUS).text) == {"healthy": True}

    link = cli("password", "--link", *service.options).stdout.strip()
    token = link.partition("token=")[2]
    assert link in "".join(service.log)
    assert stat.S_IMODE((service.data / "page.token").stat().st_mode) == 0o600
    authorization = build_basic_header(token)
    assert json.loads(service.request("/health", headers=authorization).text)["problems"] == {}
    assert service.request("/api/status", headers=build_basic_header("é" + token)).status == 401

    cli("password", "--remove", *service.options)
    assert service.request("/api/status", headers=authorization).status == 401


def test_password_guards_all_and_can_be_reset(service, cli):
    def get_status_code(path, password):
        return service.request(path, headers=build_basic_header(password)).status

    token = (service.data / "page.token").read_text().strip()
    cli("password", *service.options, input="first password\n")
    assert "first" not in (service.data / "password.hash").read_text()
    for path in PRIVATE_PATHS:
        assert service.request(path).status == 401
        assert get_status_code(path, token) == 401
        assert get_status_code(path, "first password") == 200
    assert service.request("/api/mute", {}).status == 401
    assert 'type="password"' in service.request("/live").text

    cli("password", *service.options, input="second password\n")
    for _ in range(10):  # A client with the outdated password.
        assert get_status_code("/health", "first password") == 401
    assert get_status_code("/health", "second password") == 200
    wrong_passwords = iter(range(100))
    wait_until(lambda: get_status_code("/health", next(wrong_passwords)) == 429)

    (service.data / "password.hash").write_text("")
    assert "edge-ser password" in service.request("/api/status").text
    cli("password", "--remove", *service.options)
    assert service.request("/api/status").status == 200


def test_damaged_password_hash_reveals_no_path(client_factory, data_directory):
    data_directory.write(data_directory.password, b"damaged")
    client = client_factory(is_logged_in=False)
    health = client.get("/health")
    assert (health.status_code, health.json) == (503, {"healthy": False})
    for path in "/", "/login", "/api/status":
        for headers in {}, ACCEPT_HTML, build_basic_header("the password"):
            response = client.get(path, headers=headers)
            assert response.status_code == 503
            assert "password.hash" not in response.text


def test_login_with_session_redirects_to_page(client):
    assert client.get("/login").location == "./"


def test_login_reports_dropped_cookie(client_factory):
    assert "did not keep the login" in client_factory(False).get("/login?accepted").text


def test_session_survives_restart_until_logout(client_factory):
    client = client_factory()
    cookie = client.get_cookie("edge-ser-8737")

    def request_with_copied_cookie():
        other_client = client_factory(is_logged_in=False)
        other_client.set_cookie(cookie.key, cookie.value)
        return other_client.get("/api/status").status_code

    assert request_with_copied_cookie() == 200
    client.post("/logout")
    assert request_with_copied_cookie() == 303


def test_browser_gets_no_basic_authentication(client_factory, data_directory):
    data_directory.write(data_directory.password, hash_password("the password").encode())
    client, credentials = client_factory(is_logged_in=False), build_basic_header("the password")
    assert client.get("/api/events", headers=credentials).status_code == 200
    for headers in {}, credentials:
        response = client.get("/api/events", headers=headers | {"Upgrade-Insecure-Requests": "1"})
        assert (response.location, response.headers.get("WWW-Authenticate")) == ("../login", None)
    client.post("/login", data={"password": "the password"})
    assert client.get("/live", headers=credentials).status_code == 200
    client.post("/logout", headers=credentials)
    assert client.get("/live", headers=credentials).location == "./login"


def test_throttle_doubles_backoff_per_address():
    now_s, password_hash = 0, hash_password("the password")
    verify = throttle.PasswordThrottle(lambda: now_s).verify
    for index in range(throttle.FAILURES_BEFORE_BACKOFF - 1):
        assert not verify(f"guess {index}", password_hash, "a")
    for backoff_s in 2, 4, 8:
        assert not verify(f"wrong {backoff_s}", password_hash, "a")
        with pytest.raises(TooManyRequests, match=f"Wait {backoff_s} s"):
            verify("the password", password_hash, "a")
        assert verify("the password", password_hash, "b")
        now_s += backoff_s
    assert verify("the password", password_hash, "a")
