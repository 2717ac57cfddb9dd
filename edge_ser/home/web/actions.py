"""The POST routes, shared by the page's forms and API clients. A repeated request is harmless."""

import re
import threading
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import OTHER, EventKey, Selection
from edge_ser.home.history.summaries import PERIODS
from edge_ser.home.insights.episodes import Episode, find_episode
from edge_ser.home.people.corrections import Correction
from edge_ser.home.web.context import (
    accepts_html,
    create_editor,
    get_listener,
    open_history_for_reading,
    parse_range_arguments,
    parse_required_ranges,
    parse_selection_arguments,
)
from edge_ser.home.web.urls import build_url, redirect_to
from edge_ser.support.text import quote_text

_EVENT_KEY = re.compile(r"(\d{1,15})-(\d{1,18})")
_VIEW_ARGUMENTS = "date", "speaker", "room", "episodes", "kind"

actions = Blueprint("actions", __name__, url_prefix="/api")
_undo_lock = threading.Lock()


@actions.post("/<any(mute,unmute):action>")
def set_muted(action: str) -> ResponseReturnValue:
    get_listener().set_muted(action == "mute", _get_room())
    return _respond(_build_referrer_url())


@actions.post("/media/<any(start,stop):action>")
def set_media_playing(action: str) -> ResponseReturnValue:
    get_listener().set_media_playing(action == "start", _get_room())
    return _respond("manage#rooms")


@actions.post("/calibration/start")
def start_calibration() -> ResponseReturnValue:
    get_listener().start_calibration(room=_get_room())
    return _respond("manage#calibration")


@actions.post("/calibration/cancel")
def cancel_calibration() -> ResponseReturnValue:
    get_listener().cancel_calibration()
    return _respond("manage#calibration")


@actions.post("/calibration/undo")
def undo_calibration() -> ResponseReturnValue:
    """With the form field `id`, undo only that calibration, and never its predecessor too."""
    with _undo_lock:
        if request.form.get("id") in (None, get_listener().get_status().calibration["id"]):
            get_listener().undo_calibration()
    return _respond("manage#calibration")


@actions.post("/enrolment/start")
def start_enrolment() -> ResponseReturnValue:
    get_listener().start_enrolment(request.form.get("name", ""), room=_get_room())
    return _respond("manage#voices")


@actions.post("/enrolment/cancel")
def cancel_enrolment() -> ResponseReturnValue:
    get_listener().cancel_enrolment()
    return _respond("manage#voices")


@actions.post("/enrolment/forget")
def forget_person() -> ResponseReturnValue:
    erase_events = request.form.get("erase") == "yes"
    result = create_editor().forget_person(request.form.get("name", ""), erase_events)
    url = build_url("manage", forgotten="all" if erase_events else "print")
    return _respond(f"{url}#forgotten", {"erased": result.erased_count})


@actions.post("/people/rename")
def rename_person() -> ResponseReturnValue:
    old_name, new_name = request.form.get("name", ""), request.form.get("new_name", "")
    correction = create_editor().rename_person(old_name, new_name)
    return _respond_with_correction(build_url("manage", change=correction.id), correction)


@actions.post("/<any(events,episodes):unit>/move")
def move_events(unit: str) -> ResponseReturnValue:
    if unit == "episodes":
        keys = list(_require_episode().event_keys)
    elif "from" in request.form:
        keys = _list_keys_in_range(parse_selection_arguments(complete=True))
    else:
        keys = _parse_event_keys()
    correction = create_editor().move_events(keys, request.form.get("to_speaker", ""))
    return _respond_with_correction(_build_referrer_url(change=correction.id), correction)


@actions.post("/undo")
def undo_correction() -> ResponseReturnValue:
    correction_id = request.form.get("id")
    if correction_id is not None and not re.fullmatch(r"\d{1,18}", correction_id):
        raise EdgeSerError(f"`id` must be a change's number, not {quote_text(correction_id)}")
    correction = create_editor().undo_correction(int(correction_id) if correction_id else None)
    result = {"events": correction.event_count if correction else 0}
    url = _build_referrer_url(undone="yes" if correction else "no")
    return _respond(f"{url}#change", result)


@actions.post("/episodes/<any(mark,unmark):action>")
def mark_episode(action: str) -> ResponseReturnValue:
    """Mark or unmark an episode's own events or, if none is identified, a time range's."""
    episode = _require_episode() if "label" in request.form else _find_exact_episode()
    if episode:
        keys, label = list(episode.event_keys), episode.label
    else:
        keys, label = _list_keys_in_range(parse_selection_arguments(complete=True)), None
    if action == "mark":
        event_count = create_editor().mark_events(keys, request.form.get("mark", ""), label)
    else:
        event_count = create_editor().unmark_events(keys)
    return _respond(f"{_build_referrer_url()}#episodes", {"events": event_count})


@actions.post("/erase")
def erase_events() -> ResponseReturnValue:
    ranges, selection = parse_required_ranges(), parse_selection_arguments(complete=True)
    erased_count = create_editor().erase_events(ranges, selection, request.form.get("token"))
    # If the form was sent twice, the first request erased the confirmed `count`.
    displayed_count = erased_count or request.form.get("count", 0, int)
    return _respond(f"manage?erased={displayed_count}#erase", {"erased": erased_count})


def _get_room() -> str | None:
    return request.values.get("room") or None


def _parse_event_keys() -> list[EventKey]:
    matches = [_EVENT_KEY.fullmatch(value) for value in request.form.getlist("event")]
    if not matches or not all(matches):
        raise EdgeSerError("tick the events to move")
    return [(int(match[1]), int(match[2])) for match in matches if match]


def _list_keys_in_range(selection: Selection) -> list[EventKey]:
    ranges = parse_required_ranges()
    with open_history_for_reading() as history:
        return [key for part in ranges for key in history.list_keys(part, selection)]


def _require_episode() -> Episode:
    """Return the episode that best overlaps the form's range, which an ongoing one has outgrown."""
    parse_required_ranges()
    time_range, selection = parse_range_arguments(), parse_selection_arguments()
    with open_history_for_reading() as history:
        episode = find_episode(history, time_range, selection, request.form.get("label") or None)
    if not episode:
        raise EdgeSerError("there is no such episode any more, so nothing was changed")
    return episode


def _find_exact_episode() -> Episode | None:
    """Return the episode with exactly the form's range, among the residents' or other voices'."""
    parse_required_ranges()
    time_range, selection = parse_range_arguments(), parse_selection_arguments()
    with open_history_for_reading() as history:
        for speaker in [selection.speaker] if selection.speaker else [None, OTHER]:
            # A listed episode has the room with most of its speech, but may span several.
            for room in dict.fromkeys([selection.room, None]):
                episode = find_episode(history, time_range, Selection(speaker, room))
                if episode and episode.range == time_range:
                    return episode
    return None


def _build_referrer_url(**extra_arguments: object) -> str:
    """Return the URL of the view that sent the form, with its filters but without its notices."""
    referrer = urlsplit(request.referrer or "")
    view = referrer.path.rpartition("/")[2]
    if view not in ("", "events", *PERIODS) or referrer.path.endswith("/api/events"):
        view = "manage"  # It also shows the previews and errors of its forms, under their URLs.
    names = (*_VIEW_ARGUMENTS, "from", "to") if view == "events" else _VIEW_ARGUMENTS
    arguments = {name: value for name, value in parse_qsl(referrer.query) if name in names}
    return build_url(view, **arguments, **extra_arguments)


def _respond_with_correction(url: str, correction: Correction) -> ResponseReturnValue:
    return _respond(f"{url}#change", {"id": correction.id, "events": correction.event_count})


def _respond(url: str, result: dict[str, Any] | None = None) -> ResponseReturnValue:
    """Redirect a browser to `url`. Give other clients `result`, or by default the status."""
    return redirect_to(url) if accepts_html() else result or get_listener().get_status().to_dict()
