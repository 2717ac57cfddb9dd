"""The page of a listener process in Chromium, at a phone's width."""

import re
import signal

from playwright.sync_api import expect

from edge_ser.home.system.data_directory import DataDirectory

from ..harness import wait_until
from ..samples import SENTENCE, read_records, store_events
from .site import click_button, click_link


def log_in(page, service):
    page.goto(f"{service.url}/login?token={(service.data / 'page.token').read_text().strip()}")


def test_views_fit_phone_escape_text_and_load_nothing_external(page, service_factory):
    name = "<img src=x onerror=alert(1)> & {{ 7 * 7 }}"
    service, urls, console_messages = service_factory(room=name), [], []
    directory = DataDirectory(service.data)
    for day in range(10, 17):
        store_events(directory, f"2020-01-{day}T10:00", (0, "neutral", 90), (1000, "angry", 10))
    events = (0, "angry", 30), (60, "<b>", 10)
    store_events(directory, "2020-02-03T10:00", *events, labels=("angry", "<b>"))
    store_events(directory, "2020-02-04T10:00")
    page.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    log_in(page, service.start())
    page.set_viewport_size({"width": 320, "height": 640})
    for view in "manage", "events", "year", "month", "week", "day":
        page.goto(f"{service.url}/{view}?date=2020-02-03")
        expect(page.locator("h1")).to_have_text(name)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    angry_row = page.locator("#shares tr", has_text="Angry")
    expect(angry_row.locator("td")).to_have_text(["", "75%", "10%"])
    expect(page.locator("#shares")).to_contain_text("<b>")
    expect(page.locator("#timeline [data-label=angry] rect")).to_have_count(1)
    expect(page.locator(".coverage .on")).to_have_count(1)

    for text in "No speech in 1 h of listening", "Not listening":
        click_link(page, "Later")
        expect(page.locator("#talk")).to_contain_text(text)
        expect(page.locator(".chart")).to_have_count(0)

    backgrounds = set()
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert all(url.startswith(service.url) for url in urls)
    assert not console_messages


def test_end_to_end_login_mute_export_erase(page, service, microphone, cli):
    cli("password", *service.options, input="the password")
    page.goto(service.url)
    page.get_by_label("Password").fill("the password")
    click_button(page, "Log in")
    expect(page.locator("#now .large")).to_have_text("No speech")
    microphone.play(SENTENCE).wait()
    label = wait_until(lambda: service.events)[0]["label"]
    expect(page.locator("#now")).to_contain_text(label)
    expect(page.locator("#now .reading")).to_contain_text(re.compile("just now|s ago"))
    expect(page.get_by_label("Input level")).to_be_visible()
    expect(page.locator("#talk")).to_contain_text("of talk")

    click_button(page, "Mute")
    expect(page.locator("#now .large")).to_have_text("Muted")
    wait_until(lambda: not microphone.is_recorded())
    click_button(page, "Unmute")

    click_link(page, "Manage")
    expect(page.locator("#rooms")).to_contain_text("dBFS")
    click_button(page, "Calibrate")
    expect(page.locator("#calibration")).to_contain_text("Keep talking")
    click_button(page, "Cancel")
    expect(page.locator("#calibration")).to_contain_text("it was cancelled")

    with page.expect_download() as download:
        click_button(page, "Export CSV")
    assert service.events[0]["time"] in download.value.path().read_text()

    page.get_by_label("From").fill("2020-01-01T00:00")
    page.get_by_label("Until").fill("2100-01-01T00:00")
    click_button(page, "Count the events")
    page.locator("#confirmation button").click()
    expect(page.locator("#erase")).to_contain_text(f"Events erased: {len(service.events)}.")
    assert not read_records(DataDirectory(service.data))

    cli("password", *service.options, input="another password")
    expect(page.get_by_label("Password")).to_be_visible()


def test_cross_site_form_rejected(page, service):
    form = f'<form method=post action="{service.url}/api/mute"><button>Go</button></form>'
    page.set_content(form)
    click_button(page, "Go")
    expect(page.get_by_role("alert")).to_contain_text("another site")
    assert not service.get_status()["muted"]


def test_frozen_and_stopped_listener_shown_as_offline(page, service):
    log_in(page, service)
    click_link(page, "Manage")
    page.wait_for_load_state()  # The script must have loaded.
    service.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#offline")).to_be_visible(timeout=10_000)  # Half of POLL_TIMEOUT_MS.
    service.process.send_signal(signal.SIGCONT)
    expect(page.locator("#offline")).to_be_hidden()

    service.stop()
    expect(page.locator("#now .state")).to_have_text("No answer", use_inner_text=True)
    expect(page.locator("#health")).to_have_text(
        "Health Unknown: the listener does not answer.", use_inner_text=True
    )
    click_button(page, "Mute")
    expect(page.locator("#now .failure")).to_contain_text("did not answer")
