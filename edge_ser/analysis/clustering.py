"""Spectral clustering of chunks of speech by speaker, and estimation of the speaker count."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from edge_ser.audio import Floats
from edge_ser.inference.voices.embedding import l2_normalize

MAX_ESTIMATED_SPEAKERS = 8
_KMEANS_RESTARTS = 6
_MAX_ITERATIONS = 20
_MIN_SPEAKER_S, _MIN_SPEAKER_FRACTION = 3.2, 0.015  # Of speech, for a speaker to be counted.
_MIN_PAIR_DISTANCE_S = 3.2  # Nearer chunks share an utterance, which inflates their similarity.
# A logistic regression of "these two clusters are one speaker", fitted on validation speakers.
_SIMILARITY_WEIGHT, _NOISE_WEIGHT, _EMOTION_WEIGHT = 8.6, 8.4, 2.2
_SPECTRUM_WEIGHT, _EIGENGAP_WEIGHT, _INTERCEPT = -2.7, -7.0, -8.9
_MIN_NOISE = 0.25  # The limit of its training data.

Labels = NDArray[np.intp]


@dataclass(frozen=True)
class Chunks:
    """Short spans of speech, each probably of one speaker. Every array has a row per chunk."""

    vectors: Floats  # Centred; their dot products are the similarities to cluster by.
    voices: Floats  # Voice embeddings, of unit length.
    spectra: Floats  # Centred and whitened mean spectra, of unit length on average.
    logits: np.ndarray  # Of the emotions, centred.
    times_s: np.ndarray
    durations_s: np.ndarray


def cluster_chunks(chunks: Chunks, speaker_count: int | None) -> Labels:
    """Return a cluster index for each chunk.

    Args:
        chunks: At least one. Time and memory grow with the square of their number.
        speaker_count: The number of clusters. None takes the largest number for which every two
            clusters are of different speakers.
    """
    weights = chunks.durations_s
    affinity = np.maximum(chunks.vectors @ chunks.vectors.T, 0) ** 2
    affinity *= np.sqrt(np.outer(weights, weights))
    np.fill_diagonal(affinity, 0)
    scale = (affinity.sum(axis=1) + 1e-9) ** -0.5
    affinity *= scale * scale[:, None]
    eigenvalues, eigenvectors = (values[..., ::-1] for values in np.linalg.eigh(affinity))

    def partition_chunks(count: int) -> Labels:
        labels = _run_kmeans(l2_normalize(eigenvectors[:, :count]), weights, count)
        return _reassign_chunks(chunks.vectors, weights, labels)

    if speaker_count:
        return partition_chunks(min(speaker_count, len(weights)))
    min_duration_s = max(_MIN_SPEAKER_S, _MIN_SPEAKER_FRACTION * weights.sum())
    for count in range(min(MAX_ESTIMATED_SPEAKERS, len(weights) - 1), 1, -1):
        labels = partition_chunks(count)
        is_populated = np.bincount(labels, weights, count).min() >= min_duration_s
        eigengap = eigenvalues[count - 1] - eigenvalues[count]
        if is_populated and _score_most_similar_pair(chunks, labels, eigengap) < 0:
            return labels
    return np.zeros(len(weights), np.intp)


def _run_kmeans(points: np.ndarray, weights: np.ndarray, count: int) -> Labels:
    """Return the best of several seeded, weighted k-means runs."""
    rng, results = np.random.default_rng(0), []
    for _ in range(_KMEANS_RESTARTS):
        centroids = points[rng.choice(len(points), count, False, weights / weights.sum())]
        labels = np.full(len(points), -1)
        for _ in range(_MAX_ITERATIONS):
            scores = points @ centroids.T - np.square(centroids).sum(axis=1) / 2
            previous, labels = labels, scores.argmax(axis=1)
            if np.array_equal(previous, labels):
                break
            memberships = np.eye(count)[labels] * weights[:, None]
            centroids = memberships.T @ points / (memberships.sum(axis=0)[:, None] + 1e-9)
        results.append((weights @ scores.max(axis=1), labels))
    return np.unique(max(results, key=lambda result: result[0])[1], return_inverse=True)[1]


def _reassign_chunks(vectors: Floats, weights: np.ndarray, labels: Labels) -> Labels:
    """Move each chunk to the most similar centroid, computed without that chunk itself."""
    count, squares = labels.max() + 1, np.square(vectors).sum(axis=1, keepdims=True)
    for _ in range(4):
        memberships = np.eye(count)[labels] * weights[:, None]
        sums = memberships.T @ vectors
        products = vectors @ sums.T - memberships * squares
        norms = np.square(sums).sum(axis=1) - 2 * memberships * products - memberships**2 * squares
        updated = (products / np.sqrt(np.maximum(norms, 1e-6))).argmax(axis=1)
        if len(np.unique(updated)) < count:
            break
        labels = updated
    return labels


def _score_most_similar_pair(chunks: Chunks, labels: Labels, eigengap: float) -> float:
    """Return the highest log odds that two of the clusters are of one speaker.

    The odds rise with the clusters' difference in emotion, which changes a voice too. They fall
    with `eigengap`, the drop in the affinity's eigenvalues after as many as there are clusters.
    """
    weights = chunks.durations_s
    memberships = np.eye(labels.max() + 1)[labels] * weights[:, None]
    fractions = memberships / memberships.sum(axis=0)
    is_distant = np.abs(chunks.times_s[:, None] - chunks.times_s) > _MIN_PAIR_DISTANCE_S

    def compute_similarities(vectors: np.ndarray) -> np.ndarray:
        """Return the mean similarity of each two clusters, shaped `(clusters, clusters)`."""
        sums = (vectors @ vectors.T * is_distant) @ memberships
        return fractions.T @ (sums / (is_distant @ memberships + 1e-6))

    voices, spectra = compute_similarities(chunks.voices), compute_similarities(chunks.spectra)
    within, logits = np.maximum(voices.diagonal(), 0.1), fractions.T @ chunks.logits
    scores = [
        _SIMILARITY_WEIGHT * voices[a, b] / np.sqrt(within[a] * within[b])
        + _NOISE_WEIGHT * max(np.linalg.norm(fractions[:, [a, b]]), _MIN_NOISE)
        + _EMOTION_WEIGHT * np.linalg.norm(logits[a] - logits[b])
        + _SPECTRUM_WEIGHT * (spectra[a, a] + spectra[b, b] - spectra[a, b] - spectra[b, a])
        for a, b in combinations(range(len(within)), 2)
    ]
    return float(max(scores)) + _EIGENGAP_WEIGHT * eigengap + _INTERCEPT
