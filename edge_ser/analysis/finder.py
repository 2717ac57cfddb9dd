"""The first pass over a recording: who speaks when."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_ser.analysis import naming, segmentation
from edge_ser.analysis.channels import remove_crosstalk
from edge_ser.analysis.diarization import diarize
from edge_ser.analysis.features import extract_features
from edge_ser.analysis.spans import Mask
from edge_ser.analysis.spool import Spool
from edge_ser.analysis.turn import Segment
from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.model import Model
from edge_ser.inference.voices.voice import Voice


@dataclass
class SegmentFinder:
    """Finds the segments to classify. It keeps no per-step features, and so no voice print."""

    model: Model
    voices: Sequence[Voice]
    spool: Spool
    speaker_count: int | None
    by_channel: bool
    on_progress: Callable[[float], None]
    channel_masks: Mask | None = None  # For windows by channel: the steps that are not crosstalk.

    def find_turns(self) -> list[Segment]:
        """Return every speaker's turns."""
        names, activity, split_costs = self._find_speakers()
        masks = segmentation.build_turn_masks(activity, allow_overlap=self.by_channel)
        return [
            Segment(start_s, min(end_s, self.spool.duration_s), name, row * self.by_channel)
            for row, name in enumerate(names)
            for start_s, end_s in segmentation.iter_turn_times(masks[row], split_costs[row])
        ]

    def find_windows(self, window_s: float, hop_s: float) -> list[Segment]:
        """Return fixed windows: one series per channel if `by_channel`, and else one in all."""
        times = list(segmentation.iter_window_times(self.spool.duration_s, window_s, hop_s))
        if not self.by_channel:
            return self.attribute_segments([Segment(*pair) for pair in times])
        names, activity, _ = self._find_speakers()
        self.channel_masks = segmentation.build_turn_masks(activity, allow_overlap=True)
        return [Segment(*pair, name, row) for pair in times for row, name in enumerate(names)]

    def attribute_segments(self, segments: list[Segment]) -> list[Segment]:
        """Give each segment its main speaker, unless the user has named any speaker."""
        is_unsupported = not self.model.voice_head_id and self.speaker_count is None
        if is_unsupported or any(segment.speaker for segment in segments):
            return segments
        names, activity, _ = self._find_speakers()
        rows = (segmentation.find_main_speaker(activity, s.start_s, s.end_s) for s in segments)
        return [
            segment._replace(speaker=None if row is None else names[row])
            for segment, row in zip(segments, rows, strict=True)
        ]

    def _find_speakers(self) -> tuple[list[str], Mask, list[Floats]]:
        """Return each speaker's name, activity and split costs."""
        model, count = self.model, self.spool.channel_count
        needs_diarization = not self.by_channel and self.speaker_count != 1
        if not model.has_vad:
            raise EdgeSerError(f"{model.path}: can't detect speech; use the `full` model")
        if needs_diarization and not model.voice_head_id:
            raise EdgeSerError(
                f"{model.path}: can't tell voices apart; use the `full` model, --by-channel or "
                "--speakers 1"
            )
        if self.by_channel and count < 2:
            raise EdgeSerError("--by-channel needs 2 or more channels or tracks, but there is 1")

        def create_callback(channel: int) -> Callable[[float], None]:
            return lambda fraction: self.on_progress((channel + fraction) / count)

        with_voice = needs_diarization or bool(self.voices)
        sources = [
            extract_features(model, self.spool, channel, with_voice, create_callback(channel))
            for channel in range(count)
        ]
        if self.by_channel:
            activity = remove_crosstalk(sources)
        else:
            activity = diarize(sources[0], self.speaker_count)
            sources *= len(activity)
        matches = naming.match_voices([source.voice for source in sources], activity, self.voices)
        if self.by_channel:
            names = [matches.get(row, f"channel_{row + 1}") for row in range(count)]
        else:
            names = naming.number_speakers(matches, len(activity))
        return names, activity, [source.split_costs for source in sources]
