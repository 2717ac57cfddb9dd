"""Assembles the listener's status from its parts."""

import dataclasses
from collections.abc import Sequence
from typing import get_args

from edge_ser import __version__
from edge_ser.home.mqtt.bridge import MqttBridge
from edge_ser.home.people.adaptation import Adaptation
from edge_ser.home.rooms.room_set import RoomSet
from edge_ser.home.router import EventRouter
from edge_ser.home.status import (
    Activity,
    HomeState,
    HomeStatus,
    MqttStatus,
    QueueStatus,
    RoomState,
    RoomStatus,
)
from edge_ser.home.system.clock import is_clock_synchronized
from edge_ser.inference.model import Model


@dataclasses.dataclass(frozen=True)
class StatusBuilder:
    """The caller holds the listener's lock. A `room` narrows the result to that room."""

    home_name: str
    rooms: RoomSet
    router: EventRouter
    adaptation: Adaptation
    model: Model
    mqtt: MqttBridge | None

    def build_state(self, room: str | None, shared_faults: dict[str, str]) -> HomeState:
        live = self.router.live
        rooms = self.rooms.build_states(live)
        selected = [one for one in rooms if room in (None, one.name)]
        listening = [one.name for one in selected if one.status == "listening"]
        return HomeState(
            **vars(live.describe(listening, None, room)),
            room=room or self.home_name,
            status=_combine_activities(selected or rooms),
            muted=all(one.muted for one in selected or rooms),
            media_playing=all(one.media_playing for one in selected or rooms),
            people={
                name: live.describe(listening, name, room) for name in self.adaptation.residents
            },
            problems=shared_faults | _combine_problems(selected),
            rooms=rooms,
        )

    def build_status(
        self, state: HomeState, room: str | None, task_room: str, running_s: float
    ) -> HomeStatus:
        """Extend `state`, which `build_state` returned for the same `room`."""
        live, recorder, measure = self.router.live, self.router.recorder, self.rooms.measure_inputs
        latest_by_room = live.get_latest_by_room()
        rooms = [
            RoomStatus(**vars(one), **vars(measure([one.name], latest_by_room.get(one.name))))
            for one in state.rooms
        ]
        names = [one.name for one in rooms if room in (None, one.name)]
        return HomeStatus(
            **vars(dataclasses.replace(state, rooms=rooms)),
            **vars(measure(names, live.get_latest(names))),
            **self.adaptation.get_status(),
            task_room=task_room if self.adaptation.task else None,
            events=dict(self.router.label_counts),
            model=self.model.id,
            attributes_are_derived=self.model.metadata.attributes_are_derived,
            storage=QueueStatus(len(recorder.pending), recorder.dropped_count),
            mqtt=_describe_mqtt(self.mqtt) if self.mqtt else None,
            clock_confirmed=is_clock_synchronized(),
            running_s=round(running_s),
            version=__version__,
        )


def _describe_mqtt(mqtt: MqttBridge) -> MqttStatus:
    return MqttStatus(mqtt.pending_count, mqtt.dropped_count, mqtt.topic, mqtt.is_connected)


def _combine_activities(rooms: Sequence[RoomState]) -> Activity:
    """Return the first activity, in the order of `Activity`, that any room has."""
    activities = {room.status for room in rooms}
    return next(activity for activity in get_args(Activity) if activity in activities)


def _combine_problems(rooms: Sequence[RoomState]) -> dict[str, str]:
    messages: dict[str, list[str]] = {}
    for room in rooms:
        prefix = f"{room.name}: " if len(rooms) > 1 else ""
        for part, message in room.problems.items():
            messages.setdefault(part, []).append(prefix + message)
    return {part: "; ".join(texts) for part, texts in messages.items()}
