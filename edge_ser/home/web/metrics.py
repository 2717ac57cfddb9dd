"""The listener's status in Prometheus's text format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import get_args

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from edge_ser.home.status import HomeStatus, RoomStatus, RoomWarning

_COMPONENTS = "microphone", "storage", "state", "mqtt", "speed", "listener"
# The metrics of both the home and each room: type and description, by name.
_SOURCE_METRICS: dict[str, tuple[type[Gauge | Counter], str]] = {
    "listening": (Gauge, "1 while listening"),
    "muted": (Gauge, "1 while muted"),
    "media_playing": (Gauge, "1 while media is playing"),
    "input_level_dbfs": (Gauge, "The recent peak level"),
    "latency_seconds": (Gauge, "From the end of the last utterance to its event"),
    "gaps": (Counter, "Gaps in the input"),
    "lost_seconds": (Counter, "Audio lost in gaps"),
}


def encode_metrics(status: HomeStatus) -> bytes:
    """Return the metrics of the home, of each room and of the process."""

    class StatusCollector(Collector):
        def collect(self) -> Iterable[Metric]:
            room_metrics = _build_room_metrics(status.rooms)
            return [*_build_home_metrics(status), *room_metrics, *PROCESS_COLLECTOR.collect()]

    return generate_latest(StatusCollector())


def _get_source_values(status: HomeStatus | RoomStatus) -> dict[str, float | None]:
    return {
        "listening": status.status == "listening",
        "muted": status.muted,
        "media_playing": status.media_playing,
        "input_level_dbfs": status.level_dbfs,
        "latency_seconds": status.latency_s,
        "gaps": status.gaps,
        "lost_seconds": status.lost_s,
    }


def _build_home_metrics(status: HomeStatus) -> Iterator[Metric]:
    for name, value in _get_source_values(status).items():
        if value is not None:
            metric_type, description = _SOURCE_METRICS[name]
            yield metric_type(f"edge_ser_{name}", description, value)

    hour, queues = status.last_hour, {"storage": status.storage, "mqtt": status.mqtt}
    faults = {component: component in status.problems for component in _COMPONENTS}
    pending = {name: queue.waiting for name, queue in queues.items() if queue}
    dropped = {name: queue.dropped for name, queue in queues.items() if queue}
    yield Gauge("edge_ser_last_hour_speech_seconds", "Speaking time", hour["speech_s"])
    yield _build_family(Counter, "events", "Utterances since the start", "label", status.events)
    yield _build_family(Gauge, "last_hour_share", "Share of speaking time", "label", hour["shares"])
    yield _build_family(Gauge, "last_hour_attribute", "Mean in speech", "name", hour["attributes"])
    yield _build_family(Gauge, "problem", "1 while a component has a fault", "part", faults)
    yield _build_family(Gauge, "waiting_events", "Events in a queue", "part", pending)
    yield _build_family(Counter, "dropped_events", "Events lost to a full queue", "part", dropped)


def _build_room_metrics(rooms: Sequence[RoomStatus]) -> Iterator[Metric]:
    values_by_room = {room.name: _get_source_values(room) for room in rooms}
    for name, (metric_type, description) in _SOURCE_METRICS.items():
        values = {room: values[name] for room, values in values_by_room.items()}
        yield _build_family(metric_type, f"room_{name}", description, "room", values)
    faults = {room.name: bool(room.problems) for room in rooms}
    yield _build_family(Gauge, "room_problem", "1 while the room has a fault", "room", faults)
    for warning in get_args(RoomWarning):
        states = {room.name: room.warning == warning for room in rooms}
        yield _build_family(Gauge, f"room_{warning}", "1 while it has this warning", "room", states)


def _build_family(
    metric_type: type[Gauge | Counter],
    name: str,
    description: str,
    label_name: str,
    values: Mapping[str, float | None],
) -> Metric:
    """Return a metric with one sample for each item of `values` that is not None."""
    family = metric_type(f"edge_ser_{name}", description, labels=[label_name])
    for label, value in values.items():
        if value is not None:
            family.add_metric([label], value)
    return family
