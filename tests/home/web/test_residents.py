"""Enrolling, renaming, merging, moving and forgetting in Chromium."""

import pytest
from playwright.sync_api import expect

from ..insights.events import make_utterances, store_day
from ..samples import read_records, store_events
from .site import DAY, click_button, click_link

NAME = "<b>Zoë & co"


def list_speakers(directory):
    return [record.speaker for record in read_records(directory)]


def open_person(page, name):
    click_link(page, "Manage")
    page.locator("#residents .spread", has_text=name).get_by_role("link").click()


def test_enrolment_start_and_cancel(page, site):
    click_link(page, "Enrol the residents")
    page.get_by_label("Name").fill("other")
    click_button(page, "Enrol")
    expect(page.locator("#voices .failure")).to_be_visible()
    page.get_by_label("Name").fill(NAME)
    click_button(page, "Enrol")
    expect(page.locator("#voices")).to_contain_text(f"{NAME}, keep talking")
    expect(page.locator("#voices progress")).to_be_in_viewport()
    click_button(page, "Cancel")
    expect(page.locator("#voices")).to_contain_text(f"{NAME} is not enrolled")


def test_enrolment_updates_resident_list(page, site, speech_file):
    click_link(page, "Manage")
    site.listener.start_enrolment("Ann", speech_s=10)
    expect(page.locator("#voices")).to_contain_text("Ann, keep talking")
    site.home.play("Home", speech_file)
    expect(page.locator("#residents b")).to_have_text(["Ann"])
    expect(page.locator("#residents")).to_be_visible()


@pytest.mark.parametrize("keeps_events_first", [True, False])
def test_forget_and_erase(page, site_factory, data_directory, cli, speech_file, keeps_events_first):
    cli("enroll", NAME, speech_file, "--data-dir", data_directory.path)
    events = (0, "angry", 1, {"speaker": NAME}), (1, "angry", 1, {"speaker": "other"})
    store_events(data_directory, DAY, *events)
    site_factory()
    expect(page.locator("#people a")).to_have_text(["Residents", NAME, "Other voices"])
    expect(page.locator("#suggestion")).to_have_count(0)

    open_person(page, NAME)
    if keeps_events_first:
        click_button(page, "Forget, and keep the events")
        expect(page.get_by_text("The voice print is deleted")).to_be_in_viewport()
        assert not list(data_directory.path.glob("voice-*"))
        assert list_speakers(data_directory) == [NAME, "other"]
        click_link(page, "Day")
        expect(page.locator("#people")).to_contain_text(f"{NAME} (forgotten)")
        open_person(page, NAME)
    page.locator("#forget .danger").click()
    expect(page.get_by_text("their events are erased")).to_be_in_viewport()
    expect(page.locator("main")).not_to_contain_text(NAME)
    assert not list(data_directory.path.glob("voice-*"))
    assert list_speakers(data_directory) == ["other"]


def test_rename_merge_and_undo(page, site, data_directory):
    store_day(data_directory, DAY, [(0, "sad", {"speaker": "Jhon"}), (9, "sad", {"speaker": "Jo"})])
    open_person(page, "Jhon")
    page.get_by_label("New name").fill("John")
    click_button(page, "Rename")
    expect(page.locator("#change")).to_be_in_viewport()
    assert list_speakers(data_directory) == ["John", "Jo"]

    open_person(page, "John")
    page.get_by_label("The same person as").select_option("Jo")
    click_button(page, "Merge")
    expect(page.locator("#residents b")).to_have_text(["Jo"])
    click_button(page, "Undo")
    expect(page.locator("#residents b")).to_have_text(["Jo", "John"])
    assert list_speakers(data_directory) == ["John", "Jo"]


def test_move_episode_and_undo(page, site, data_directory):
    quarrel = make_utterances("19:41", 5, "angry", speaker="Ann")
    store_day(data_directory, DAY, make_utterances("10:00", 1, speaker="Bob"), quarrel)
    page.goto(f"{site.url}/day?date={DAY}&speaker=Ann")
    page.get_by_text("Someone else").click()
    page.get_by_label("It was").select_option("Bob")
    click_button(page, "Move")
    expect(page.locator("#change")).to_be_in_viewport()
    assert set(list_speakers(data_directory)) == {"Bob"}
    click_button(page, "Undo")
    expect(page.locator("#episodes")).to_contain_text("Tense, 19:41")
    assert list_speakers(data_directory).count("Ann") == len(quarrel)
    assert "speaker=Ann" in page.url


def test_move_selected_events(page, site, data_directory):
    store_day(data_directory, DAY, make_utterances("10:00", 0.25, speaker="Ann"))
    page.goto(f"{site.url}/events?date={DAY}")
    page.get_by_label("10:00:05").check()
    page.get_by_label("The ticked events were").select_option("Other voices")
    click_button(page, "Move")
    expect(page.locator("#events .name")).to_have_text(["Ann", "Other", "Ann"])
    expect(page.locator("#events :checked[type=checkbox]")).to_have_count(0)
