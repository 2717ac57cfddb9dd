from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_ser.home.listener import Listener
from edge_ser.home.settings import Settings
from edge_ser.home.web.access.tokens import load_or_create_token
from edge_ser.home.web.app import create_app
from skips import require_programs

from ..harness import TIMEOUT_S
from .site import Site, launch_chromium

expect.set_options(timeout=1000 * TIMEOUT_S)


@pytest.fixture
def idle_listener(data_directory):
    """A listener that is never run."""
    return Listener(Settings(), data_directory, print)


@pytest.fixture
def client_factory(idle_listener, data_directory):
    """Creates test clients, each with a new application."""

    def create_client(is_logged_in=True, listener=idle_listener):
        client = create_app(listener).test_client()
        if is_logged_in:
            client.get(f"/login?token={load_or_create_token(data_directory)}")
        return client

    return create_client


@pytest.fixture
def client(client_factory):
    return client_factory()


@pytest.fixture(scope="module")
def browser():
    require_programs("chromium")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        context.set_default_timeout(1000 * TIMEOUT_S)
        yield context.new_page()


@pytest.fixture
def site_factory(fake_home, page):
    """Serves a running listener with fake sources in the given rooms, and logs `page` in."""
    with ExitStack() as stack:

        def create_site(*room_names, **settings):
            home = stack.enter_context(fake_home(*room_names, **settings))
            site = stack.enter_context(closing(Site(home.listener)))
            site.home = home
            stack.callback(page.close)
            page.goto(site.login_link)
            return site

        yield create_site


@pytest.fixture
def site(site_factory):
    return site_factory()
