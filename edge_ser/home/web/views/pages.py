"""The routes of the HTML views."""

import zlib
from contextlib import suppress
from datetime import date, timedelta
from itertools import islice
from typing import Any

from flask import Blueprint, g, render_template, request
from werkzeug.exceptions import HTTPException

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.database import HistoryError
from edge_ser.home.history.records import Selection
from edge_ser.home.history.store import History
from edge_ser.home.insights.episodes import find_episodes
from edge_ser.home.insights.headline import build_period_headline
from edge_ser.home.insights.report import Report
from edge_ser.home.people.roster import describe_forgetting, list_people
from edge_ser.home.status import HomeStatus
from edge_ser.home.system.local_time import HOUR_MS, YEARS, get_day_range, to_local_datetime
from edge_ser.home.web.context import (
    PERIOD_RULE,
    create_editor,
    get_listener,
    list_room_names,
    open_history_for_reading,
    parse_date_argument,
    parse_range_arguments,
    parse_required_ranges,
    parse_room_argument,
    parse_selection_arguments,
)
from edge_ser.home.web.urls import build_url
from edge_ser.home.web.views.chart import TREND_ZERO_Y, Chart, build_trend_lanes

EVENTS_PER_PAGE = 200
# The section of the Manage view that shows each endpoint's errors, next to the submitted values.
_ERROR_SECTIONS = {
    "actions.start_calibration": "calibration",
    "actions.undo_calibration": "calibration",
    "actions.start_enrolment": "voices",
    "actions.erase_events": "erase",
    "pages.show_erase_preview": "erase",
    "api.download_events": "export",
    "api.download_backup": "backup",
}

pages = Blueprint("pages", __name__)


@pages.before_request
def record_history_revision() -> None:
    """Record the history's modification time before it is read. page.js reloads on a change."""
    path, times_ns = get_listener().directory.history, []
    for file in path, path.with_name(f"{path.name}-wal"):
        with suppress(OSError):
            times_ns.append(file.stat().st_mtime_ns)
    g.revision = max(times_ns, default=0)


@pages.get("/")
@pages.get(f"/{PERIOD_RULE}")
def show_period(period: str = "day") -> str:
    day, selection = parse_date_argument(), parse_selection_arguments()
    # Episodes are computed from single events, so a month lists them only on request.
    has_episodes = period in ("day", "week") or (period == "month" and "episodes" in request.args)
    try:
        with open_history_for_reading() as history:
            report = Report.build(day, period, history, get_listener().labels, selection, HOUR_MS)
            episodes = None
            if has_episodes:
                matches = find_episodes(
                    history,
                    report.total.range,
                    selection,
                    include_marked=True,
                    mood_history=report.mood_history,
                )
                episodes = list(matches)
            headline = build_period_headline(history, report, episodes)
            filter_values = _read_filter_values(history)
    except HistoryError as error:  # The live state and Mute must work without the disk.
        return _render_view("layout.html", period, selection, history_error=error)
    trends = [trend for trend in report.trends if period != "day" or trend.description]
    previous_day = report.first_day - timedelta(1)
    return _render_view(
        "period.html",
        period,
        selection,
        day=day,
        report=report,
        headline=headline,
        chart=Chart(report, episodes or []),
        episodes=episodes,
        trends=[(trend, lanes) for trend in trends if (lanes := build_trend_lanes(trend))],
        TREND_ZERO_Y=TREND_ZERO_Y,
        previous_day=previous_day if previous_day.year in YEARS else None,
        next_day=report.next_day if report.next_day <= date.today() else None,
        **filter_values,
    )


@pages.get("/events")
def show_events() -> str:
    has_start = bool(request.args.get("from"))
    time_range = parse_range_arguments() if has_start else get_day_range(parse_date_argument())
    selection = parse_selection_arguments(complete=True)
    with open_history_for_reading() as history:
        records = list(islice(history.iter_records(time_range, selection), EVENTS_PER_PAGE + 1))
        filter_values = _read_filter_values(history)
    next_ms = records.pop().start_ms if len(records) > EVENTS_PER_PAGE else None
    return _render_view(
        "events.html",
        "events",
        selection,
        day=to_local_datetime(time_range.start_ms).date(),
        time_range=time_range,
        has_end=not has_start or bool(request.args.get("to")),
        kind="sounds" if selection.sounds_only else None,
        records=records,
        next_ms=next_ms,
        **filter_values,
    )


@pages.get("/manage")
def show_manage() -> str:
    return _render_manage(parse_selection_arguments(), erased=request.args.get("erased", type=int))


@pages.get("/erase")
def show_erase_preview() -> str:
    ranges, selection = parse_required_ranges(), parse_selection_arguments(complete=True)
    preview = create_editor().preview_erasure(ranges, selection)
    return _render_manage(preview=preview, erase_range=parse_range_arguments(), erasure=selection)


@pages.get("/person")
def show_person() -> str:
    directory, name = get_listener().directory, request.args.get("name")
    people = list_people(directory)
    if not (person := next((person for person in people if person.name == name), None)):
        return _render_manage()
    return _render_view(
        "person.html",
        "manage",
        person=person,
        other_names=[other.name for other in people if other is not person],
        forget_note=describe_forgetting(directory, person.name),
    )


@pages.get("/live")
def show_live_sections() -> str:
    """The sections that page.js polls. They are rendered from memory."""
    return _render_view("live.html", "live", Selection(room=parse_room_argument()))


def render_error_page(error: HTTPException) -> str:
    """Render `error` next to the form that caused it or, failing that, on a page of its own."""
    with suppress(EdgeSerError):  # The listener's status may be unavailable too.
        if g.get("is_logged_in"):
            if section := _ERROR_SECTIONS.get(request.endpoint or ""):
                return _render_manage(failures={section: error.description})
            g.listener_state = _compute_state_digest(get_listener().get_status())
    return render_template("error.html", error=error)


def _read_filter_values(history: History) -> dict[str, Any]:
    """Return the people, as whether each name is enrolled, and the rooms. Nothing is counted."""
    enrolled = {name.casefold(): name for name in get_listener().get_status().enrolled}
    names = {name.casefold(): name for name in history.list_speakers()} | enrolled
    people = {name: key in enrolled for key, name in sorted(names.items())}
    return {"people": people, "room_names": list_room_names(history)}


def _render_manage(selection: Selection | None = None, **values: Any) -> str:
    try:
        with open_history_for_reading() as history:
            values["room_names"] = list_room_names(history)
        values["residents"] = list_people(get_listener().directory)
        values["latest_change"] = create_editor().get_latest_correction()
    except HistoryError as error:  # Health must work without the disk.
        values |= {"residents": [], "room_names": [], "history_error": error}
    return _render_view("manage.html", "manage", selection, **values)


def _render_view(
    template: str, view: str, selection: Selection | None = None, **values: Any
) -> str:
    listener, selection = get_listener(), selection or Selection()
    status = listener.get_status(selection.room)
    g.listener_state = _compute_state_digest(status)
    filters = {"speaker": selection.speaker, "room": selection.room}

    def build_view_url(path: str, /, **arguments: object) -> str:
        """Return a URL that keeps the speaker and room filters, unless `arguments` set them."""
        return build_url(path, **filters | arguments)

    change = None
    if "change" in request.args and (latest := create_editor().get_latest_correction()):
        change = latest if str(latest.id) == request.args["change"] else None
    context = {
        "view": view,
        "status": status,
        "home_name": listener.settings.room,
        "has_rooms": len(status.rooms) > 1,
        "build_view_url": build_view_url,
        "change": change,
        "failures": {},
        "day": None,
        "today": date.today(),
    }
    return render_template(template, **context | filters | values)


def _compute_state_digest(status: HomeStatus) -> int:
    """Hash the state that can cause an action to fail. page.js clears errors when it changes."""
    rooms = [(room.status, room.muted) for room in status.rooms]
    tasks = [bool(task["wanted_s"]) for task in (status.calibration, status.enrolment)]
    return zlib.crc32(repr((rooms, tasks, sorted(status.problems))).encode())
