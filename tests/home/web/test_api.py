"""The HTTP API."""

import json
from urllib.parse import urljoin

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge_ser.home.people.roster import list_enrolled_people
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory

from ..harness import find_free_port, wait_until
from ..insights.events import make_utterances, store_day
from ..samples import SENTENCE, read_records, store_events
from .site import ACCEPT_HTML, DAY


def parse_metrics(text):
    return {
        (sample.name.removeprefix("edge_ser_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_api_of_running_listener(service_factory):
    service = service_factory(room="Kitchen")
    directory = DataDirectory(service.data)
    store_events(directory, "2020-01-06T10:00", (0, "angry", 3), (9, "neutral", 1))
    store_events(directory, get_time_ms() - 60_000, (0, "angry"), listening_s=10)
    service.start()
    for period, part_count in {"day": 96, "week": 7, "month": 31, "year": 12}.items():
        report = json.loads(service.request(f"/api/{period}?date=2020-01-06").text)
        assert (report["shares"]["angry"], len(report["parts"])) == (0.75, part_count)
    assert len(service.request("/api/events").text.splitlines()) == 3
    assert len(service.request("/api/events?format=csv&to=2020-01-06").text.splitlines()) == 3

    metrics = parse_metrics(service.request("/metrics").text)
    assert metrics["last_hour_share", "angry"] == 1
    assert metrics["problem", "storage"] == metrics["muted",] == 0

    assert service.request("/api/erase", {"from": "2020-01-01"}).status == 400
    response = service.request("/api/erase", {"from": "2020-01-07", "to": "2100-01-01"})
    assert json.loads(response.text) == {"erased": 1}
    assert service.get_status()["latest_event"] is None
    assert len(read_records(directory)) == 2


def test_invalid_arguments_give_json_errors(client):
    for method, path, form in (
        ("GET", "/api/day?date=soon", None),
        ("GET", "/day?date=9999-12-31", None),
        ("GET", "/api/events?format=xls", None),
        ("GET", "/api/events?kind=music", None),
        ("GET", "/api/day?room=Attic", None),
        ("POST", "/api/mute", {"room": "Attic"}),
        ("POST", "/api/undo", {"id": "last"}),
        ("POST", "/api/events/move", {"event": "first", "to_speaker": "other"}),
        ("POST", "/api/episodes/move", {"from": DAY, "to": DAY, "to_speaker": "other"}),
        ("POST", "/api/people/rename", {"name": "Nobody", "new_name": "Ann"}),
    ):
        response = client.open(path, method=method, data=form)
        assert (response.status_code, list(response.json)) == (400, ["error"]), path


def test_room_filter_narrows_reports_episodes_and_events(client, data_directory):
    store_day(data_directory, DAY, make_utterances("10:00", 5), room="Hall")
    store_day(data_directory, DAY, make_utterances("19:00", 10, "angry"), room="Kitchen")
    reports = [client.get(f"/api/day?date={DAY}&room={room}").json for room in ("", "hall")]
    assert [report["speech_s"] for report in reports] == [540, 180]
    assert reports[0]["listening_s"] == 86_400
    assert len(client.get(f"/api/episodes?from={DAY}&to={DAY}").json) == 1
    assert client.get(f"/api/episodes?from={DAY}&to={DAY}&room=Hall").json == []
    assert len(client.get("/api/events?room=Hall&format=json").json) == 60


def test_status_and_metrics_per_room(fake_home, client_factory):
    with fake_home("Kitchen", "Hall") as home:
        client = client_factory(listener=home.listener)
        home.play("Kitchen", SENTENCE)
        client.post("/api/mute", data={"room": "Hall"})
        client.post("/api/media/start", data={"room": "Hall"})
        statuses = [client.get(f"/api/status?room={room}").json for room in ("", "Hall")]
        metrics = parse_metrics(client.get("/metrics").text)
        hall_metrics = parse_metrics(client.get("/metrics?room=Hall").text)
    assert [(status["muted"], bool(status["latest_event"])) for status in statuses] == [
        (False, True),
        (True, False),
    ]
    assert metrics["listening",] == 1
    for name in "room_muted", "room_media_playing":
        assert (metrics[name, "Kitchen"], metrics[name, "Hall"]) == (0, 1)
    assert metrics["last_hour_speech_seconds",] > hall_metrics["last_hour_speech_seconds",] == 0


def test_url_password_in_no_response(service_factory):
    url = f"rtsp://admin:hunter2secret@127.0.0.1:{find_free_port()}/stream?key=hunter2secret"
    service = service_factory(microphone=None, rooms=[{"name": "Hall", "url": url}]).start()
    wait_until(lambda: service.get_status()["problems"])
    paths = "/", "/manage", "/live", "/health", "/metrics", "/api/status", "/api/events"
    texts = [service.request(path).text for path in paths]
    assert "Microphone fault" in texts[0]
    assert "hunter2secret" not in "".join(texts + service.log)


def test_episode_mark_and_unmark(client, data_directory):
    store_day(data_directory, DAY, make_utterances("19:41", 5, "angry"))
    path = f"/api/episodes?from={DAY}&to={DAY}"
    assert client.get("/api/episodes").json == []
    [episode] = client.get(path).json
    form = {"from": episode["start"], "to": episode["end"]}
    assert client.post("/api/episodes/mark", data=form | {"mark": "odd"}).status_code == 400
    assert client.post("/api/episodes/mark", data={"mark": "wrong"}).status_code == 400
    assert client.post("/api/episodes/mark", data=form | {"mark": "wrong"}).json == {"events": 60}
    [marked] = client.get(path).json
    assert (marked["start"], marked["end"], marked["mark"]) == (*form.values(), "wrong")
    assert client.get(f"/api/day?date={DAY}").json["speech_s"] == 0
    client.post("/api/episodes/unmark", data=form)
    assert client.get(path).json == [episode]


@pytest.mark.parametrize("fields", [{"speaker": "other", "label": "cheerful"}, {"room": "Home"}])
def test_episode_mark_spares_overlapping_episode(client, data_directory, fields):
    quarrel = make_utterances("20:20", 11, "angry", speaker="Ann")
    television = make_utterances("20:00", 59, "happy", every_s=7, speaker="other")
    television = [(start_s + 0.5, *rest) for start_s, *rest in television]  # Distinct event keys.
    store_day(data_directory, DAY, quarrel, television)
    path = f"/api/episodes?from={DAY}&to={DAY}"
    expected, [episode] = client.get(path).json, client.get(f"{path}&speaker=other").json
    form = {"from": episode["start"], "to": episode["end"], "mark": "television", **fields}
    assert client.post("/api/episodes/mark", data=form).json == {"events": len(television)}
    assert [row["label"] for row in expected] == ["tense"]
    assert client.get(path).json == expected


def test_move_events_in_range_and_undo(client, data_directory):
    store_day(data_directory, DAY, make_utterances("10:00", 2, speaker="Ann"))
    form = {"from": f"{DAY}T10:00", "to": f"{DAY}T10:01", "speaker": "ann", "to_speaker": "other"}
    change = client.post("/api/events/move", data=form).json
    assert client.get("/api/people").json == [{"name": "Ann", "enrolled": False, "events": 12}]
    undone = [client.post("/api/undo", data={"id": change["id"]}).json for _ in range(2)]
    assert undone == [{"events": 12}, {"events": 0}]
    assert {record.speaker for record in read_records(data_directory)} == {"Ann"}


def test_repeated_calibration_undo_acts_once(
    client, idle_listener, data_directory, cli, speech_file
):
    for recordings in [speech_file], [speech_file, SENTENCE.with_name("train.flac")]:
        cli("calibrate", *recordings, "--data-dir", data_directory.path)
    idle_listener.reload_adaptation()
    form = {"id": client.get("/api/status").json["calibration"]["id"]}
    for _ in range(2):
        assert client.post("/api/calibration/undo", data=form).json["calibration"]["id"]


def test_repeated_erase_reports_first_count(client, data_directory):
    store_day(data_directory, DAY, [(0, "sad", {})])
    form = {"from": DAY, "to": DAY, "count": 1}
    for _ in range(2):
        response = client.post("/api/erase", data=form, headers=ACCEPT_HTML)
        assert "Events erased: 1." in client.get(urljoin("/api/erase", response.location)).text
    assert not read_records(data_directory)


def test_empty_export_is_valid(client):
    export = client.get(f"/api/events?format=csv&download&from={DAY}&to={DAY}")
    assert export.text.startswith("\ufefftime,") and "length_s" in export.text
    assert DAY in export.headers["Content-Disposition"]
    assert client.get("/api/events?format=json&download").json == []


def test_reversed_export_range_keeps_form(client_factory):
    response = client_factory().get(f"/api/events?from={DAY}&to=2002-02-03", headers=ACCEPT_HTML)
    assert "give the earlier time first" in response.text and f'value="{DAY}"' in response.text
    anonymous = client_factory(is_logged_in=False).get("/api/events", headers=ACCEPT_HTML)
    assert anonymous.status_code == 401 and "Health" not in anonymous.text


@pytest.mark.parametrize(("query", "expected_names"), [("", []), ("?complete=yes", ["Ann"])])
def test_backup_restores(client, data_directory, cli, speech_file, tmp_path, query, expected_names):
    cli("enroll", "Ann", speech_file, "--data-dir", data_directory.path)
    store_day(data_directory, DAY, make_utterances("10:00", 1, speaker="Ann"))
    with client.get(f"/api/backup{query}") as response:
        (tmp_path / "backup").write_bytes(response.data)
    assert not list(data_directory.path.glob(".draft-*"))
    restored = DataDirectory(tmp_path / "restored")
    cli("history", "--restore", tmp_path / "backup", "--data-dir", restored.path)
    assert len(read_records(restored)) == 12
    assert [person.name for person in list_enrolled_people(restored)] == expected_names
