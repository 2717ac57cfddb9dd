"""Authentication. The secret is the password or, while none is set, the token.

Browsers exchange the secret for a session cookie. Other clients send it with each request.
"""

import hmac
from typing import NamedTuple

from flask import Flask, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import ServiceUnavailable, Unauthorized

from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import WebSettings
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.web.access.sessions import SESSION_LIFETIME_S, SessionStore
from edge_ser.home.web.access.throttle import PasswordThrottle
from edge_ser.home.web.access.tokens import generate_token, load_or_create_token
from edge_ser.home.web.passwords import read_password_hash
from edge_ser.home.web.urls import build_url, redirect_to

_CHALLENGE = WWWAuthenticate("basic", {"realm": "edge-ser"})
_BROWSER_HEADERS = "Upgrade-Insecure-Requests", "X-Edge-Ser-Page"  # The latter is from page.js.


class Secret(NamedTuple):
    value: str  # The password's hash, or the token.
    is_password: bool


class Authenticator:
    """Adds /login and /logout to an application, and requires a login for its other routes."""

    def __init__(self, settings: WebSettings, directory: DataDirectory) -> None:
        self._settings, self._directory = settings, directory
        self._sessions, self._throttle = SessionStore(directory), PasswordThrottle()
        self._cookie_name = f"edge-ser-{settings.port}"  # Cookies are not isolated by port.
        self._fallback_token = generate_token()

    def init_app(self, app: Flask) -> None:
        app.before_request(self._require_login)
        app.add_url_rule("/login", "login", self._log_in, methods=["GET", "POST"])
        app.add_url_rule("/logout", "logout", self._log_out, methods=["POST"])

    def read_secret(self) -> Secret:
        """Read the current secret from disk, so that a change takes effect at once.

        Raises:
            EdgeSerError: The password hash is unreadable, or is required and missing.
        """
        is_required = not self._settings.is_local
        if password_hash := read_password_hash(self._directory.password, is_required):
            return Secret(password_hash, is_password=True)
        try:
            return Secret(load_or_create_token(self._directory), is_password=False)
        except (OSError, EdgeSerError):  # Mute must stay available on a full disk.
            return Secret(self._fallback_token, is_password=False)

    def _read_secret_or_abort(self) -> Secret:
        """Read the secret for an unauthenticated client, which must not see the file's path."""
        try:
            return self.read_secret()
        except EdgeSerError:
            raise ServiceUnavailable(
                "The page's password is missing or damaged. Set it with `edge-ser password`."
            ) from None

    def _require_login(self) -> ResponseReturnValue | None:
        if request.endpoint in ("static", "login", "logout"):
            return None
        # A browser resends Basic credentials until it exits, even after a logout. So it never
        # gets the challenge, and only its cookie counts.
        is_browser = self._cookie_name in request.cookies or any(
            header in request.headers for header in _BROWSER_HEADERS
        )
        credential = None if is_browser else _get_credential()
        is_public = request.endpoint == "api.get_health" and not credential
        try:
            secret = self._read_secret_or_abort()
        except ServiceUnavailable:
            if is_public:
                return {"healthy": False}, 503
            raise
        g.is_logged_in = (
            self._verify(credential, secret) if credential else self._has_session(secret)
        )
        if g.is_logged_in or is_public:
            return None
        if is_browser or (request.blueprint == "pages" and not credential):
            skipped = request.path.rpartition("/")[2] if request.method == "POST" else None
            return redirect_to(build_url("login", skipped=skipped))
        required = "password" if secret.is_password else "token in the data directory's page.token"
        raise Unauthorized(f"This needs the {required}.", www_authenticate=_CHALLENGE)

    def _log_in(self) -> ResponseReturnValue:
        secret = self._read_secret_or_abort()
        credential = (
            request.form.get("password") if secret.is_password else request.args.get("token")
        )
        if credential is None:
            if self._has_session(secret):
                return redirect_to("")
            return render_template("login.html", has_password=secret.is_password)
        if not self._verify(credential, secret):
            page = render_template("login.html", has_password=secret.is_password, is_wrong=True)
            return page, 403
        self._sessions.close(secret.value, self._get_cookie())
        # The extra redirect detects a browser that drops the cookie, as in a cross-site frame.
        return self._redirect_with_cookie("login?accepted", self._sessions.open(secret.value))

    def _log_out(self) -> ResponseReturnValue:
        self._sessions.close(self._read_secret_or_abort().value, self._get_cookie())
        # A cookie without a session still identifies this client as a browser.
        return self._redirect_with_cookie("login", "none")

    def _get_cookie(self) -> str:
        return request.cookies.get(self._cookie_name, "")

    def _has_session(self, secret: Secret) -> bool:
        return self._sessions.is_open(secret.value, self._get_cookie())

    def _redirect_with_cookie(self, url: str, cookie: str) -> ResponseReturnValue:
        response = redirect_to(url)
        # A cross-site frame gets only SameSite=None cookies, which browsers accept only by HTTPS.
        allows_cross_site = request.is_secure and bool(self._settings.frame_origins)
        response.set_cookie(
            self._cookie_name,
            cookie,
            SESSION_LIFETIME_S,
            path=None,  # The browser then uses the page's directory, which may be a sub-path.
            secure=request.is_secure,
            httponly=True,
            samesite="None" if allows_cross_site else "Lax",
            partitioned=allows_cross_site,
        )
        return response

    def _verify(self, credential: str, secret: Secret) -> bool:
        if secret.is_password:
            return self._throttle.verify(credential, secret.value, str(request.remote_addr))
        return hmac.compare_digest(credential.encode(), secret.value.encode())


def _get_credential() -> str | None:
    """Return the password of HTTP Basic authentication, or the bearer token."""
    authorization = request.authorization
    return (authorization.password or authorization.token) if authorization else None
