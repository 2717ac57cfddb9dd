"""Double taps, latency, timeouts and polling, in Chromium."""

import pytest
from playwright.sync_api import expect

from edge_ser.home.history.erasure import erase
from edge_ser.home.system.local_time import ALL_TIME

from ..harness import wait_until
from ..insights.events import make_utterances, store_day
from ..samples import SENTENCE, read_records
from .site import DAY, click_button, click_link


def hover_button(page, name):
    page.get_by_role("button", name=name, exact=True).hover()


def double_tap_button(page, name):
    """The second tap follows the response of a fast listener."""
    hover_button(page, name)
    page.mouse.down()
    page.mouse.up()
    page.wait_for_timeout(150)
    page.mouse.down()
    page.mouse.up()


def wait_for_poll(site):
    poll_count = site.requests.count(("GET", "/live"))
    wait_until(lambda: site.requests.count(("GET", "/live")) > poll_count)


def preview_erasure(page, start, end):
    page.get_by_label("From").fill(start)
    page.get_by_label("Until").fill(end)
    click_button(page, "Count the events")


@pytest.mark.parametrize("delay_s", [0, 1.5])
def test_mute_double_tap(page, site, delay_s):
    site.response_delays_s["/api/mute"] = delay_s
    page.goto(f"{site.url}/week?date={DAY}")
    double_tap_button(page, "Mute")
    expect(page.get_by_role("button", name="Unmute")).to_be_enabled()
    assert site.posted_paths == ["/api/mute"]
    assert page.url.endswith(f"/week?date={DAY}")


def test_mute_timeout_reports_and_allows_retry(page, site):
    site.stalled_paths.add("/api/mute")
    click_button(page, "Mute")
    expect(page.locator("#now .failure")).to_contain_text("may still be listening", timeout=10_000)
    site.stalled_paths.clear()
    click_button(page, "Mute")
    expect(page.locator("#now .large")).to_have_text("Muted")
    expect(page.locator("#now .failure")).to_be_hidden()


def test_mute_after_expired_login(page, site):
    site.stalled_paths.add("/live")  # Otherwise a poll may reach the login page first.
    wait_until(lambda: page.locator("#offline").is_visible())
    page.context.clear_cookies()
    click_button(page, "Mute")
    expect(page.get_by_role("alert")).to_contain_text("nothing was muted")
    assert not site.listener.get_status().muted


def test_stale_poll_does_not_overwrite_mute(page, site):
    site.response_delays_s["/live"] = 2
    wait_for_poll(site)
    click_button(page, "Mute")
    site.response_delays_s["/live"] = 5
    wait_for_poll(site)  # The stale response has arrived, and the next has not.
    assert page.locator("#now .large").inner_text() == "Muted"


def test_poll_during_pointer_press_keeps_click(page, site):
    hover_button(page, "Mute")
    page.mouse.down()
    with page.expect_response(lambda response: "Unmute" in response.text()):
        site.listener.set_muted(True)  # An update now would replace the pressed button.
    page.mouse.up()
    assert wait_until(lambda: site.posted_paths) == ["/api/mute"]


def test_charts_follow_history_and_keep_state(page, site, data_directory):
    store_day(data_directory, DAY, make_utterances("10:00", 5))
    page.goto(f"{site.url}/day?date={DAY}")
    page.get_by_text("All figures").click()
    quarrel = make_utterances("19:41", 22, "angry")
    store_day(data_directory, DAY, quarrel, listening=("00:00", "00:00"))
    expect(page.locator("#episodes")).to_contain_text("Tense, 19:41 to 20:02")
    expect(page.locator("#figures table")).to_be_visible()
    erase(data_directory, ALL_TIME)
    expect(page.locator("#talk")).to_have_text("Not listening")
    expect(page.locator("#episodes, #shares, .chart")).to_have_count(0)


def test_episode_mark_double_tap_and_undo(page, site, data_directory):
    quarrel = make_utterances("19:41", 20, "angry")
    store_day(data_directory, DAY, make_utterances("10:00", 5), quarrel)
    page.goto(f"{site.url}/day?date={DAY}")
    double_tap_button(page, "Wrong")
    expect(page.locator("#talk")).to_contain_text("3 min of talk")
    click_button(page, "Undo")
    expect(page.locator("#talk")).to_contain_text("15 min of talk")
    assert site.posted_paths == ["/api/episodes/mark", "/api/episodes/unmark"]


def test_erase_reversed_range_keeps_input(page, site):
    click_link(page, "Manage")
    preview_erasure(page, f"{DAY}T11:00", "2002-02-03T13:00")
    expect(page.locator("#erase .failure")).to_be_in_viewport()
    expect(page.get_by_label("From")).to_have_value(f"{DAY}T11:00")


def test_erase_corrected_range(page, site, data_directory):
    store_day(data_directory, DAY, make_utterances("10:00", 5), make_utterances("12:00", 1))
    click_link(page, "Manage")
    preview_erasure(page, f"{DAY}T09:00", f"{DAY}T13:00")
    expect(page.locator("#confirmation")).to_contain_text("72 events")
    expect(page.get_by_label("From")).to_have_count(0)
    click_link(page, "Change the times")
    page.get_by_label("From").fill(f"{DAY}T11:00")
    click_button(page, "Count the events")
    expect(page.locator("#confirmation")).to_contain_text("Mon 3 Feb 2020, 11:00 to 13:00")
    assert len(read_records(data_directory)) == 72
    double_tap_button(page, "Erase 12 events")
    expect(page.get_by_text("Events erased: 12.")).to_be_in_viewport()
    assert (site.posted_paths, len(read_records(data_directory))) == (["/api/erase"], 60)


def test_erase_spares_events_after_preview(page, site, data_directory):
    store_day(data_directory, DAY, make_utterances("10:00", 1))
    click_link(page, "Manage")
    preview_erasure(page, f"{DAY}T09:00", "2100-01-01T00:00")
    expect(page.locator("#confirmation")).to_contain_text("12 events")
    site.home.play("Home", SENTENCE)
    click_button(page, "Erase 12 events")
    expect(page.locator("#erase")).to_contain_text("Events erased: 12.")
    assert len(read_records(data_directory)) == len(site.home.records) > 0


def test_failure_clears_with_its_cause(page, site):
    click_link(page, "Manage")
    page.get_by_label("First day").fill(DAY)
    click_button(page, "Mute")
    expect(page.locator("#now .large")).to_have_text("Muted")
    click_button(page, "Calibrate")
    expect(page.locator("#calibration .failure")).to_contain_text("mute")
    wait_for_poll(site)
    wait_for_poll(site)
    expect(page.locator("#calibration .failure")).to_be_visible()
    click_button(page, "Unmute")
    expect(page.locator("#calibration .failure")).to_be_hidden()
    double_tap_button(page, "Calibrate")
    expect(page.locator("#calibration progress")).to_be_in_viewport()
    expect(page.get_by_label("First day")).to_have_value(DAY)


def test_navigation_keeps_filters_and_has_large_targets(page, site, data_directory):
    store_day(data_directory, DAY, make_utterances("19:41", 2, "angry", speaker="Ann"), room="Hall")
    page.goto(f"{site.url}/year?date=2020-06-01&speaker=Ann&room=Hall")
    for label in "February:", "Mon 03:", "18:00:":
        assert page.get_by_label(label).bounding_box()["width"] >= 24
        page.get_by_label(label).click()
    expect(page.locator("#events tr", has_text="Angry")).to_have_count(24)
    click_link(page, "Week")
    expect(page.locator("#timeline h2")).to_have_text("3 Feb – 9 Feb 2020")
    click_link(page, "Later")
    page.get_by_label("Date").fill("2020-03-03")
    expect(page.locator("#timeline h2")).to_have_text("2 Mar – 8 Mar 2020")
    assert page.url.endswith("speaker=Ann&room=Hall")
