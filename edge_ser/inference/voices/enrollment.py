"""Enrolment: from about a minute of one person's neutral speech to their `Voice`."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.calibration import Calibration, validate_neutral_speech
from edge_ser.inference.model import Model
from edge_ser.inference.prediction import Event
from edge_ser.inference.voices.embedding import EmbeddedEvent, l2_normalize
from edge_ser.inference.voices.identifier import require_voice_head
from edge_ser.inference.voices.voice import MAX_VOICES, Voice, find_voice, normalize_name

# Similarities, chosen on validation speakers; docs/voices.md gives their error rates.
_SAME_PERSON_SIMILARITY = 0.75  # Two prints above this are of one person.
_MIN_ADDED_SIMILARITY = 0.4  # Added speech may come from another spot or microphone.
_MIN_CLUSTER_SIMILARITY = 0.5  # The minimum of `compute_cluster_similarity`.
_MIN_CLUSTER_FRACTION = 0.2  # Of the speech. Less than this hardly moves the print.


def enroll(model: Model, name: str, events: Sequence[Event], enrolled: Sequence[Voice]) -> Voice:
    """Return a new voice or, if `enrolled` has one of that name, that voice with the speech added.

    Args:
        model: The model that gave the events.
        name: The person's name, as typed.
        events: The speech, from `Recognizer.for_enrollment()`.
        enrolled: The voices that exist.

    Raises:
        EdgeSerError: The name or the speech is refused; the message says why.
    """
    head_id, name = require_voice_head(model), normalize_name(name)
    earlier = find_voice(enrolled, name)
    if not earlier and len(enrolled) >= MAX_VOICES:
        raise EdgeSerError(f"{MAX_VOICES} people are enrolled, which is the most; forget one first")
    utterances = [event for event in events if isinstance(event, EmbeddedEvent)]
    if len(utterances) < len(events):
        raise EdgeSerError("to enrol, take the events from `Recognizer.for_enrollment()`")
    speech_s = validate_neutral_speech(utterances)
    embeddings = np.array([event.embedding for event in utterances])
    durations_s = np.array([event.end_s - event.start_s for event in utterances], np.float32)
    if compute_cluster_similarity(embeddings, durations_s) < _MIN_CLUSTER_SIMILARITY:
        raise EdgeSerError(
            "heard two voices or more; talk alone, with the television and the radio off"
        )
    voice_print = l2_normalize(durations_s @ embeddings)
    _check_identity(voice_print, earlier, enrolled)
    can_calibrate = model.metadata.decision.neutral_logits
    calibration = Calibration.from_talk(model, utterances) if can_calibrate else None
    voice = Voice(name, head_id, _round_print(voice_print), round(speech_s, 1), calibration)
    return merge_voices(earlier, voice) if earlier else voice


def compute_cluster_similarity(embeddings: Floats, durations_s: Floats) -> float:
    """Split utterances into two clusters along their first principal component, and compare those.

    Args:
        embeddings: Shaped `(utterances, voice_size)`.
        durations_s: Shaped `(utterances,)`.

    Returns:
        The mean similarity between the clusters over that within them, since a room or a microphone
        raises both. It is 1 if no split gives each cluster `_MIN_CLUSTER_FRACTION` of the speech.
    """
    if len(embeddings) < 4:
        return 1.0
    centred = embeddings - np.average(embeddings, axis=0, weights=durations_s)
    direction = np.linalg.svd(centred * np.sqrt(durations_s)[:, None], full_matrices=False)[2][0]
    order = np.argsort(centred @ direction)
    sums = np.cumsum((embeddings * durations_s[:, None])[order], axis=0, dtype=np.float64)
    cumulative_s = np.cumsum(durations_s[order], dtype=np.float64)
    splits = np.flatnonzero(
        np.abs(cumulative_s / cumulative_s[-1] - 0.5) <= 0.5 - _MIN_CLUSTER_FRACTION
    )
    # Sums over pairs of different utterances, each pair weighted by both durations.
    between = (sums[splits] * (sums[-1] - sums[splits])).sum(axis=1)
    between_weight = cumulative_s[splits] * (cumulative_s[-1] - cumulative_s[splits])
    self_weight = durations_s @ durations_s
    within = (sums[-1] @ sums[-1] - self_weight) / 2 - between
    within_weight = (cumulative_s[-1] ** 2 - self_weight) / 2 - between_weight
    ratios = (between / between_weight) / np.maximum(within / within_weight, 1e-6)
    return float(ratios.min(initial=1))


def _check_identity(voice_print: Floats, earlier: Voice | None, enrolled: Sequence[Voice]) -> None:
    similarities = {voice.name: float(voice_print @ voice.voice_print) for voice in enrolled}
    nearest = max(similarities, key=similarities.__getitem__, default=None)
    is_own = earlier is not None and nearest == earlier.name
    if nearest and not is_own and similarities[nearest] >= _SAME_PERSON_SIMILARITY:
        raise EdgeSerError(
            f"this voice is already enrolled, as {nearest}; use that name to add the talk"
        )
    if earlier and similarities[earlier.name] < _MIN_ADDED_SIMILARITY:
        raise EdgeSerError(
            f"this is not the voice that is enrolled as {earlier.name}; "
            "choose another name, or forget that voice first"
        )


def merge_voices(earlier: Voice, added: Voice) -> Voice:
    """Average two voices by `speech_s`. A calibration for another model is replaced."""
    prints = np.array([earlier.voice_print, added.voice_print], np.float32)
    calibration = added.calibration or earlier.calibration
    if earlier.calibration and added.calibration:
        calibration = earlier.calibration.merge(added.calibration)
    return dataclasses.replace(
        earlier,
        voice_print=_round_print(l2_normalize(np.dot([earlier.speech_s, added.speech_s], prints))),
        speech_s=round(earlier.speech_s + added.speech_s, 1),
        calibration=calibration,
    )


def _round_print(voice_print: Floats) -> tuple[float, ...]:
    return tuple(round(value, 5) for value in voice_print.tolist())
