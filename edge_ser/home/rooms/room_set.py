"""The home's pipelines with their saved switches, and each room's part of the status."""

from collections.abc import Sequence

from edge_ser import Recognizer
from edge_ser.home.history.records import Record
from edge_ser.home.live_state import LiveState
from edge_ser.home.rooms.pipeline import RoomPipeline
from edge_ser.home.settings import Settings
from edge_ser.home.sources.protocol import SourceOpener
from edge_ser.home.state import StateStore
from edge_ser.home.status import Activity, InputMetrics, RoomState, RoomWarning
from edge_ser.home.system.clock import Clock
from edge_ser.home.system.local_time import DAY_MS, format_iso

_STEADY_RESOLUTION_S = 3600  # How often a silent room's counter is saved.


class RoomSet:
    """The listener serializes the calls.

    Attributes:
        pipelines: By room name, in the order of the settings.
    """

    def __init__(
        self,
        settings: Settings,
        store: StateStore,
        recognizer: Recognizer,
        clock: Clock,
        open_source: SourceOpener,
        origin_s: float,
    ) -> None:
        self._settings, self._store, self._clock = settings, store, clock
        local_rooms = [room for room in settings.all_rooms if not room.url]
        self.pipelines = {
            room.name: RoomPipeline(
                room,
                store.state.get_room(room.name),
                recognizer,
                clock,
                open_source,
                origin_s,
                is_isolated=room in local_rooms[1:],
            )
            for room in settings.all_rooms
        }
        self._latencies_s: dict[str, float] = {}  # By room; the newest entry is last.
        self.synchronize()

    def resolve_names(self, room: str | None) -> list[str]:
        """Return that room's name as configured, or every name. Raises EdgeSerError if unknown."""
        return list(self.pipelines) if room is None else [self._settings.get_room(room).name]

    def set_switches(self, room: str | None, **switches: bool) -> None:
        """Set `muted` or `media_playing` in one room or, for None, in all."""
        self._store.update(self._store.state.update_rooms(self.resolve_names(room), **switches))
        self.synchronize()

    def synchronize(self) -> None:
        """Pause the rooms that are muted or in quiet hours, and save what the pipelines learned."""
        state, local_time = self._store.state, self._clock.get_local_time()
        for name, pipeline in self.pipelines.items():
            memory = state.rooms[name]
            pipeline.set_paused(memory.muted or self._settings.is_quiet(local_time, pipeline.room))
            muted_since_ms = memory.muted_since_ms or self._clock.get_time_ms()
            fields = {
                "microphone": pipeline.known_microphone,
                "muted_since_ms": muted_since_ms if memory.muted else None,
                "last_sound_ms": pipeline.last_sound_ms,
                "steady_s": pipeline.monitor.steady_s
                // _STEADY_RESOLUTION_S
                * _STEADY_RESOLUTION_S,
            }
            if not fields.items() <= vars(memory).items():
                state = state.update_rooms([name], **fields)
        self._store.update(state)

    def record_latency(self, name: str, latency_s: float) -> None:
        self._latencies_s.pop(name, None)
        self._latencies_s[name] = round(latency_s, 3)

    def get_activity(self, name: str) -> Activity:
        pipeline = self.pipelines[name]
        if pipeline.is_paused:
            return "muted" if self._store.state.rooms[name].muted else "quiet_hours"
        return "microphone_fault" if pipeline.fault else "listening"

    def get_problems(self, name: str) -> dict[str, str]:
        pipeline = self.pipelines[name]
        problems = {} if pipeline.is_paused else pipeline.health.faults.copy()
        return problems | {"microphone": fault} if (fault := pipeline.fault) else problems

    def get_warning(self, name: str) -> RoomWarning | None:
        muted_since_ms = self._store.state.rooms[name].muted_since_ms
        if muted_since_ms is not None:
            is_overdue = self._clock.get_time_ms() - muted_since_ms >= DAY_MS
            return "muted_for_a_day" if is_overdue else None
        return "only_hiss" if 1000 * self.pipelines[name].monitor.steady_s >= DAY_MS else None

    def build_states(self, live: LiveState) -> list[RoomState]:
        latest_by_room, states = live.get_latest_by_room(), []
        for name, memory in self._store.state.rooms.items():
            activity = self.get_activity(name)
            speech = live.describe_latest(
                latest_by_room.get(name), activity == "listening", room=name
            )
            states.append(
                RoomState(
                    **vars(speech),
                    name=name,
                    status=activity,
                    muted=memory.muted,
                    media_playing=memory.media_playing,
                    problems=self.get_problems(name),
                    muted_since=format_iso(memory.muted_since_ms)
                    if memory.muted_since_ms
                    else None,
                    last_sound=format_iso(self.pipelines[name].last_sound_ms),
                    warning=self.get_warning(name),
                )
            )
        return states

    def measure_inputs(self, names: Sequence[str], latest: Record | None) -> InputMetrics:
        """Combine the named rooms' metrics: the highest level, and the sums of the gaps."""
        pipelines = [self.pipelines[name] for name in names]
        sources = [source for one in pipelines if (source := one.source) and not one.is_paused]
        levels = [level for one in pipelines if (level := one.monitor.level_dbfs) is not None]
        latencies_s = [latency_s for name, latency_s in self._latencies_s.items() if name in names]
        return InputMetrics(
            microphone=", ".join(source.name for source in sources) or None,
            level_dbfs=max(levels, default=None) if sources else None,
            gaps=sum(one.gap_count for one in pipelines),
            lost_s=round(sum(one.lost_s for one in pipelines), 1),
            latency_s=latencies_s[-1] if latencies_s else None,
            latest_event=latest.to_row() if latest else None,
        )
