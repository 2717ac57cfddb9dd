"""Who speaks at each step of one channel: embed chunks, cluster them, and resegment."""

import numpy as np

from edge_ser.analysis.clustering import Chunks, Labels, cluster_chunks
from edge_ser.analysis.features import StepFeatures
from edge_ser.analysis.spans import STEP_S, Mask, Span, find_runs, split_spans
from edge_ser.audio import Floats
from edge_ser.inference.voices.embedding import l2_normalize

_MAX_CHUNK_S = 2.4
_MAX_CLUSTERED_CHUNKS = 500  # A longer recording is clustered on a sample of its chunks.
_SPECTRUM_WEIGHT = 0.7  # Against 1 for the voice embedding.
_COVARIANCE_SHRINKAGE = 0.03
_EMOTION_RIDGE = 3.0  # In squared logits. Smaller variations of emotion are hardly removed.
# The cost of a change of speaker, in steps of typical evidence.
_CHANGE_PENALTY, _PAUSE_CHANGE_PENALTY = 4.0, 1.0
_BLOCK_STEPS = 512


def diarize(features: StepFeatures, speaker_count: int | None) -> Mask:
    """Assign each step of speech to one speaker.

    Args:
        features: With the voice head's outputs, unless `speaker_count` is 1.
        speaker_count: None to estimate it.

    Returns:
        Each speaker's activity, shaped `(speakers, steps)`, in the order of their first speech.
        It has fewer than `speaker_count` rows if no step goes to some of the clusters.
    """
    spans = split_spans(find_runs(features.is_speech), features.split_costs, _MAX_CHUNK_S)
    if speaker_count == 1 or len(spans) < 2:
        return features.is_speech[None][: len(spans)]
    sample = np.random.default_rng(0).permutation(len(spans))[:_MAX_CLUSTERED_CHUNKS]
    space = _SpeakerSpace(features, [spans[index] for index in sorted(sample)])
    chunk_labels = cluster_chunks(space.chunks, speaker_count)
    if not chunk_labels.any():
        return features.is_speech[None]
    steps = np.flatnonzero(features.is_speech)
    penalties = np.where(np.diff(steps, prepend=0) > 1, _PAUSE_CHANGE_PENALTY, _CHANGE_PENALTY)
    labels = _run_viterbi(space.score_steps(steps, chunk_labels), penalties)
    speakers = list(dict.fromkeys(labels.tolist()))
    activity = np.zeros((len(speakers), len(features.is_speech)), bool)
    activity[:, steps] = np.equal.outer(speakers, labels)
    return activity


class _SpeakerSpace:
    """A linear projection, fitted to one recording, in which distance separates its speakers.

    It joins the voice embedding with the mean spectrum, which also reflects a speaker's position
    and microphone. The spectrum is whitened by its covariance within chunks, which is phonetic.
    The part of both that the emotion logits predict is subtracted.
    """

    def __init__(self, features: StepFeatures, spans: list[Span]) -> None:
        self._features = features
        boundaries = np.cumsum([features.voice.shape[1], features.log_mel.shape[1]])
        means, scatter = [], np.zeros((features.log_mel.shape[1],) * 2)
        for span in spans:
            values, weights = self._read_steps(slice(*span))
            means.append(weights @ values / weights.sum())
            deviations = (values - means[-1])[:, slice(*boundaries)]
            scatter += deviations.T * weights @ deviations
        durations_s = np.diff(spans)[:, 0] * STEP_S
        fractions = durations_s / durations_s.sum()
        self._mean = fractions @ means
        self._centred = means - self._mean
        voices, _, logits = np.split(np.array(means), boundaries, axis=1)
        centred_voices, spectra, centred_logits = np.split(self._centred, boundaries, axis=1)

        variances, axes = np.linalg.eigh(scatter)
        whitening = axes / np.sqrt(variances + _COVARIANCE_SHRINKAGE * variances.mean() + 1e-9)
        whitening /= _compute_rms_length(spectra @ whitening, fractions)
        projection = np.eye(len(self._mean), boundaries[1])
        projection /= _compute_rms_length(centred_voices, fractions)
        projection[slice(*boundaries), slice(*boundaries)] = _SPECTRUM_WEIGHT * whitening
        weighted = centred_logits.T * fractions
        projection[boundaries[1] :] = -np.linalg.solve(
            weighted @ centred_logits + _EMOTION_RIDGE * np.eye(len(weighted)),
            weighted @ self._centred @ projection,
        )
        self._projection = projection
        self.chunks = Chunks(
            vectors=l2_normalize((self._centred @ projection).astype(np.float32)),
            voices=l2_normalize(voices),
            spectra=(spectra @ whitening).astype(np.float32),
            logits=logits,
            times_s=np.mean(spans, axis=1) * STEP_S,
            durations_s=durations_s,
        )

    def score_steps(self, steps: np.ndarray, chunk_labels: Labels) -> np.ndarray:
        """Return each step's log likelihood under each cluster, shaped `(steps, clusters)`.

        The unit is the mean advantage of a step's own cluster over the nearest other one.
        """
        memberships = np.eye(chunk_labels.max() + 1)[chunk_labels].T * self.chunks.durations_s
        centroids = memberships @ self._centred @ self._projection
        centroids /= memberships.sum(axis=1, keepdims=True)
        directions = self._projection @ centroids.T
        offsets = self._mean @ directions + np.square(centroids).sum(axis=1) / 2
        scores, total_weight = np.empty((len(steps), len(centroids))), 0.0
        for start in range(0, len(steps), _BLOCK_STEPS):
            values, weights = self._read_steps(steps[start : start + _BLOCK_STEPS])
            scores[start : start + len(values)] = weights[:, None] * (values @ directions - offsets)
            total_weight += float(weights.sum())
        distances = np.square(centroids[:, None] - centroids).sum(axis=2)
        advantage = np.sort(distances)[:, 1].mean() / 2 * total_weight / len(steps)
        return scores / (advantage + 1e-12)

    def _read_steps(self, steps: slice | np.ndarray) -> tuple[Floats, Floats]:
        """Return the steps' joined features, and as weights the lengths of their voice outputs."""
        features = self._features
        voice, log_mel, logits = (
            values[steps].astype(np.float32)
            for values in (features.voice, features.log_mel, features.logits)
        )
        weights = np.linalg.norm(voice, axis=1) + 1e-6
        spectrum = log_mel - log_mel.mean(axis=1, keepdims=True)
        logits -= logits.sum(axis=1, keepdims=True) / max(1, logits.shape[1])
        return np.hstack([voice / weights[:, None], spectrum, logits]), weights


def _compute_rms_length(vectors: np.ndarray, fractions: np.ndarray) -> float:
    return float(np.sqrt(fractions @ np.square(vectors).sum(axis=1))) + 1e-6


def _run_viterbi(scores: np.ndarray, penalties: np.ndarray) -> Labels:
    """Return the best path through `(steps, states)` scores, given a change's cost at each step."""
    states = np.arange(scores.shape[1])
    predecessors, totals = np.empty(scores.shape, np.int8), np.zeros(len(states))
    for step, (row, penalty) in enumerate(zip(scores, penalties.tolist(), strict=True)):
        best = totals.argmax()
        changed = totals[best] - penalty
        predecessors[step] = np.where(totals >= changed, states, best)
        totals = np.maximum(totals, changed) + row
    path, state = np.empty(len(scores), np.intp), totals.argmax()
    for step in reversed(range(len(scores))):
        path[step], state = state, predecessors[step, state]
    return path
