"""Calibrated confidence and thresholds, from the converted model on the validation speakers."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from edge_ser.inference.metadata import Decision, Metadata
from edge_ser.inference.pooling import softmax
from edge_ser_train.data.validation import Validation

_TEMPERATURES = np.geomspace(0.2, 4, 79)
_MIN_NEUTRAL_CONFIDENCE = 0.2  # At 0.3, up to a quarter of ordinary speech would be uncertain.
_MIN_EMOTION_CONFIDENCE = 0.3
_MIN_ODDS, _MAX_ODDS = 1.5, 200.0  # Fine-tuning on a few speakers gives sharp scores.
_FALSE_EMOTION_RATE = 0.025  # Of ordinary speech; the emotions share it equally.
_FULL_EVIDENCE_S = 2.0
_MIN_SPEECH_S = 0.08
_MISSED_SPEECH_RATE = 0.02
_MAX_SPEECH_THRESHOLD = 0.95


def fit_decision(
    logits: np.ndarray,
    speech: list[np.ndarray],
    validation: Validation,
    metadata: Metadata,
    unseen_corpora: Sequence[str] = (),
) -> Decision:
    """Fit the thresholds to each validation row's pooled `logits` and per-frame `speech`."""
    hop_s = metadata.front_end.hop_s
    sure_speech = _fit_speech_threshold(speech, validation, hop_s)
    decision = Decision(sure_speech=sure_speech, min_speech_s=_MIN_SPEECH_S)
    if not validation.is_labelled.any():
        return decision
    temperature = _fit_temperature(logits, validation, unseen_corpora)
    is_neutral = np.array(metadata.labels) == "neutral"
    typical = logits[is_neutral[validation.truth] & validation.is_labelled]
    decision = dataclasses.replace(
        decision,
        temperature=temperature,
        min_confidence=_MIN_NEUTRAL_CONFIDENCE,
        min_emotion_confidence=_MIN_EMOTION_CONFIDENCE,
        min_odds_over_neutral=_MIN_ODDS * bool(is_neutral.any()),
        full_evidence_s=_FULL_EVIDENCE_S,
        neutral_logits=tuple(typical.mean(axis=0).tolist()) if len(typical) else (),
    )
    noise_factors = np.array([decision.get_noise_factor(row.sum() * hop_s) for row in speech])
    return raise_emotion_odds(
        decision, logits / noise_factors[:, None], validation, metadata.labels
    )


def raise_emotion_odds(
    decision: Decision, logits: np.ndarray, validation: Validation, labels: tuple[str, ...]
) -> Decision:
    """Raise each emotion's odds over neutral until clean ordinary speech seldom gets it.

    A threshold on confidence would also silence a voice that is clearly either happy or surprised.
    """
    logits = logits[validation.is_ordinary & (validation.condition == "clean")]
    if "neutral" not in labels or not len(logits):
        return decision
    margins = logits.max(axis=1) - logits[:, labels.index("neutral")]
    odds = np.exp(margins / decision.temperature).clip(max=_MAX_ODDS)
    quantile, odds_by_emotion = 1 - _FALSE_EMOTION_RATE / (len(labels) - 1), {}
    for column, label in enumerate(labels):
        own_odds = np.where(logits.argmax(axis=1) == column, odds, 0)
        min_odds = float(np.quantile(own_odds, quantile))
        if min_odds > decision.min_odds_over_neutral:
            odds_by_emotion[label] = max(round(min_odds, 2), decision.odds_by_emotion.get(label, 0))
    return dataclasses.replace(decision, odds_by_emotion=decision.odds_by_emotion | odds_by_emotion)


def _fit_temperature(logits: np.ndarray, validation: Validation, unseen: Sequence[str]) -> float:
    """Return the temperature under which the true emotions are likeliest."""
    rows = validation.is_scored
    if (is_unseen := rows & np.isin(validation.corpus, unseen)).any():
        rows = is_unseen
    truth = validation.truth[rows, np.newaxis]

    def compute_cross_entropy(temperature: float) -> float:
        true_scores = np.take_along_axis(softmax(logits[rows] / temperature), truth, axis=1)
        return -float(np.log(true_scores + 1e-12).mean())

    return float(min(_TEMPERATURES, key=compute_cross_entropy))


def _fit_speech_threshold(speech: list[np.ndarray], validation: Validation, hop_s: float) -> float:
    """Return the median over the corpora of the threshold that misses 2% of their utterances.

    Ordinary speech is left out if there is any other: its single words would admit much noise.
    """
    frames = math.ceil(_MIN_SPEECH_S / hop_s)
    sustained = np.array([np.sort(probabilities)[-frames:][0] for probabilities in speech])
    corpora = set(validation.corpus[~validation.is_ordinary]) or set(validation.corpus)
    thresholds = [
        np.quantile(sustained[validation.corpus == name], _MISSED_SPEECH_RATE) for name in corpora
    ]
    return float(min(0.99 * np.median(thresholds), _MAX_SPEECH_THRESHOLD))
