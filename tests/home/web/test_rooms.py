"""A home with several rooms, in Chromium."""

from playwright.sync_api import expect

from ..insights.events import make_utterances, store_day
from ..samples import SENTENCE, read_records
from .site import DAY, click_button, click_link


def test_mute_one_room_and_all(page, site_factory):
    sources = site_factory("Kitchen", "Hall").home.sources
    click_button(page, "Mute Hall")
    expect(page.locator("#now")).to_contain_text("Listening in 1 of 2 rooms")
    expect(page.locator(".room .soft")).to_have_text(["No speech", "Muted"])
    assert sources["Kitchen"].is_open
    click_button(page, "Mute all")
    expect(page.locator("#now .large")).to_have_text("Muted")
    click_button(page, "Unmute all")
    expect(page.locator(".room .soft")).to_have_text(["No speech", "No speech"])


def test_room_filter_narrows_live_state(page, site_factory):
    home = site_factory("Kitchen", "Hall").home
    home.play("Kitchen", SENTENCE)
    expect(page.locator("#now .reading")).to_contain_text("Kitchen")
    click_link(page, "Hall")
    expect(page.locator("#now .large")).to_have_text("No speech")
    home.sources["Hall"].fail("unplugged")
    expect(page.locator("#now .large")).to_have_text("Microphone fault")
    expect(page.locator("#now .problem:visible")).to_contain_text("unplugged")


def test_media_switch_per_room(page, site_factory):
    listener = site_factory("Kitchen", "Hall").listener
    click_link(page, "Manage")
    click_button(page, "Hall: Media is playing")
    expect(page.locator("#now")).to_contain_text("Media is playing (Hall)")
    assert [room.media_playing for room in listener.get_status().rooms] == [False, True]
    click_button(page, "Media is playing everywhere")
    click_button(page, "Media has stopped everywhere")
    expect(page.locator("#now")).not_to_contain_text("Media")


def test_calibration_names_source_fault(page, site_factory):
    sources = site_factory("Kitchen", "Hall").home.sources
    click_link(page, "Manage")
    page.locator("#calibration").get_by_label("Talking in").select_option("Hall")
    click_button(page, "Calibrate")
    expect(page.locator("#calibration")).to_contain_text("Keep talking as you usually do (Hall)")
    sources["Hall"].fail("unplugged")
    expect(page.locator("#calibration [role=status]")).to_contain_text("unplugged")


def test_erase_one_room(page, site_factory, data_directory):
    for room in "Kitchen", "Hall":
        store_day(data_directory, DAY, make_utterances("10:00", 1), room=room)
    site_factory("Kitchen", "Hall")
    click_link(page, "Manage")
    page.get_by_label("From").fill(f"{DAY}T09:00")
    page.get_by_label("Until").fill(f"{DAY}T11:00")
    page.locator("#erase").get_by_label("Room").select_option("Hall")
    click_button(page, "Count the events")
    expect(page.locator("#confirmation")).to_contain_text("09:00 to 11:00, Hall.")
    click_button(page, "Erase 12 events")
    expect(page.locator("#erase")).to_contain_text("Events erased: 12.")
    assert {record.session.room for record in read_records(data_directory)} == {"Kitchen"}
