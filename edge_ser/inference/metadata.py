"""A model file's metadata: labels, front ends, thresholds and training speakers."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.frontend import FrontEnd

DERIVED_NOTE = "this model's attributes are derived from votes on emotions, and not from ratings"
_MIN_VOICE_S = 0.24
# Without context around a word, the networks are less certain of it. A clip this short also has
# few frames that could be false alarms.
_SHORT_CLIP_S, _SHORT_CLIP_SURE_SPEECH, _SHORT_CLIP_MIN_SPEECH_S = 0.6, 0.7, 0.1

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Odds = Annotated[float, msgspec.Meta(ge=0, le=1000)]
FrameCount = Annotated[int, msgspec.Meta(ge=1, le=100_000)]


@dataclass(frozen=True)
class Decision:
    """The thresholds from pooled logits to a label. `convert` fits them on validation speakers."""

    temperature: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0
    min_confidence: Probability = 0.0  # Below it, any label becomes "uncertain".
    min_emotion_confidence: Probability = 0.0  # The same for labels other than neutral.
    # An emotion must also be this many times as probable as neutral, to limit false alarms.
    min_odds_over_neutral: Odds = 0.0
    # The same for single emotions: neutral speech often scores as sad, and seldom as angry.
    odds_by_emotion: dict[str, Odds] = field(default_factory=dict, hash=False)
    # The odds hold from this much speech on. The scores of less speech vary more.
    full_evidence_s: Annotated[float, msgspec.Meta(ge=0, le=5)] = 0.0
    sure_speech: Probability = 0.9  # Audio has speech if `speech` exceeds this probability...
    min_speech_s: Annotated[float, msgspec.Meta(ge=0, le=5)] = 0.16  # ...for this long.
    neutral_logits: tuple[float, ...] = ()  # Those of typical neutral speech, for `calibrate`.

    def get_noise_factor(self, speech_s: float) -> float:
        """Return the standard error of logits from `speech_s` of speech, relative to its least."""
        return math.sqrt(max(1, self.full_evidence_s / max(speech_s, _SHORT_CLIP_MIN_SPEECH_S)))

    def get_required_confidence(
        self, label: str, scores: dict[str, float], speech_s: float
    ) -> float:
        """Return the score under which the top `label` becomes "uncertain"."""
        if label == "neutral":
            return self.min_confidence
        odds = max(self.min_odds_over_neutral, self.odds_by_emotion.get(label, 0))
        odds **= self.get_noise_factor(speech_s)
        return max(self.min_emotion_confidence, odds * scores.get("neutral", 0))


@dataclass(frozen=True)
class Scale:
    """An attribute's ratings in training. The network gives standard scores, which suit int8."""

    mean: float
    deviation: float
    lowest: float
    highest: float

    def to_rating(self, standard_score: float) -> float:
        """Convert a standard score to a rating, clipped to the range of the training ratings."""
        return min(max(self.mean + standard_score * self.deviation, self.lowest), self.highest)


@dataclass(frozen=True)
class Stage:
    """A network that runs once per utterance: a stem if it has a front end, and else a head."""

    input: str  # "features", or an output of an earlier stage.
    front_end: FrontEnd | None = None
    stride_frames: FrameCount = 1  # Its input's frame count is a multiple of this.

    def compute_features(self, samples: Floats) -> Floats:
        """Compute the stem's input from 16 kHz samples, zero-padded to at least one stride."""
        assert self.front_end
        step_count = max(1, self.front_end.count_frames(len(samples)) // self.stride_frames)
        sample_count = self.front_end.count_samples(step_count * self.stride_frames)
        if len(samples) < sample_count:
            samples = np.pad(samples, (0, sample_count - len(samples)))
        return self.front_end.compute_features(samples[:sample_count])


@dataclass(frozen=True)
class Metadata:
    """The content of a model file's `edge-ser.json`. docs/model-format.md lists the keys."""

    labels: tuple[str, ...]  # Empty in a model that learnt ratings only.
    front_end: FrontEnd
    min_frames: FrameCount  # The shortest input that the network takes.
    decision: Decision = field(default_factory=Decision)
    window_frames: FrameCount | None = None  # Set in a fixed-window model.
    seen_speakers: tuple[str, ...] = ()  # In training or validation; `evaluate` leaves them out.
    seen_clips: tuple[str, ...] = ()  # Their fingerprints, likewise.
    attributes: tuple[str, ...] = ()  # Those of arousal, valence and dominance that it predicts.
    attributes_are_derived: bool = False  # Its targets came from votes on emotions, not ratings.
    attribute_scales: tuple[Scale, ...] = ()
    # Each label's value of each attribute. If given, attributes are their score-weighted mean.
    emotion_coordinates: tuple[tuple[float, ...], ...] = ()
    stages: dict[str, Stage] = field(default_factory=dict, hash=False)  # In the order they run.
    gate_share: Probability = 0.0  # With stages: the always-on network's weight in the logits.
    voice_threshold: float = 1.0  # With a voice head: the minimum similarity to an enrolled voice.
    # The vocal sounds that it finds, each with the probability that the sound head must exceed.
    sounds: dict[str, Probability] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        label_count, attribute_count = len(self.labels), len(self.attributes)
        if label_count < 2 and (self.labels or not self.attributes):
            raise EdgeSerError(
                f"a model needs two emotions or more, or attributes alone, not labels={self.labels}"
            )
        if len(set(self.labels)) != label_count:
            raise EdgeSerError(f"labels={self.labels} has duplicates")
        if (logit_count := len(self.decision.neutral_logits)) not in (0, label_count):
            raise EdgeSerError(f"there are {label_count} labels, but {logit_count} neutral_logits")
        if (scale_count := len(self.attribute_scales)) != attribute_count:
            raise EdgeSerError(
                f"there are {attribute_count} attributes, but {scale_count} attribute_scales"
            )
        row_lengths = [len(row) for row in self.emotion_coordinates]
        if row_lengths not in ([], [attribute_count] * label_count):
            raise EdgeSerError(
                f"emotion_coordinates must have {label_count} rows of {attribute_count} values, "
                f"not rows of {row_lengths}"
            )

    def has_speech(self, probabilities: Floats) -> bool:
        """Return whether `(frames,)` probabilities exceed `sure_speech` for `min_speech_s`.

        Both limits are lower for a clip that is shorter than `_SHORT_CLIP_S`.
        """
        threshold, min_speech_s = self.decision.sure_speech, self.decision.min_speech_s
        if (duration_s := len(probabilities) * self.front_end.hop_s) < _SHORT_CLIP_S:
            threshold = min(threshold, _SHORT_CLIP_SURE_SPEECH)
            min_speech_s = min(min_speech_s, max(duration_s / 2, _SHORT_CLIP_MIN_SPEECH_S))
        return self._has_duration(probabilities > threshold, min_speech_s)

    def has_voice(self, probabilities: Floats) -> bool:
        """Return whether `(frames,)` probabilities of `vocal` last long enough for a sound."""
        return self._has_duration(probabilities > 0.5, _MIN_VOICE_S)

    def _has_duration(self, is_selected: np.ndarray, duration_s: float) -> bool:
        return bool(np.count_nonzero(is_selected) * self.front_end.hop_s >= duration_s)
