"""The Flask application."""

from functools import partial

from flask import Flask, jsonify, make_response
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable
from werkzeug.wrappers import Response

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.database import HistoryError
from edge_ser.home.listener import Listener
from edge_ser.home.web.access import guard
from edge_ser.home.web.access.login import Authenticator
from edge_ser.home.web.access.proxy import trust_proxies
from edge_ser.home.web.actions import actions
from edge_ser.home.web.api import api
from edge_ser.home.web.context import accepts_html
from edge_ser.home.web.urls import build_url, get_root_url
from edge_ser.home.web.views.filters import FILTERS
from edge_ser.home.web.views.pages import pages, render_error_page


def create_app(listener: Listener) -> Flask:
    """Return the WSGI application for the page and the API of `listener`."""
    app, settings = Flask(__name__), listener.settings.web
    app.extensions["listener"] = listener
    app.wsgi_app = trust_proxies(app.wsgi_app, settings.trusted_proxies)  # type: ignore[method-assign,assignment]
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(FILTERS)
    app.jinja_env.globals.update(build_url=build_url, get_root_url=get_root_url, zip=zip)
    app.before_request(partial(guard.check_request_origin, settings))
    app.after_request(partial(guard.add_security_headers, settings))
    authenticator = app.extensions["authenticator"] = Authenticator(settings, listener.directory)
    authenticator.init_app(app)
    for blueprint in pages, api, actions:
        app.register_blueprint(blueprint)
    app.register_error_handler(HTTPException, _build_error_response)
    app.register_error_handler(EdgeSerError, _handle_application_error)
    return app


def _handle_application_error(error: EdgeSerError) -> Response:
    error_type = ServiceUnavailable if isinstance(error, HistoryError) else BadRequest
    return _build_error_response(error_type(str(error)))


def _build_error_response(error: HTTPException) -> Response:
    body = render_error_page(error) if accepts_html() else jsonify(error=error.description)
    response = make_response(body, error.code)
    response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return response
