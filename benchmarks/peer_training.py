"""Training the peers on the shipped models' acted clips, in the same noise and rooms."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from peer_systems import extract_features
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from tqdm import tqdm

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_clips
from edge_ser.evaluation import noise
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.shipped_corpora import link_noise_directories
from edge_ser_train.data.splits import split_clips, split_noise
from edge_ser_train.data.targets import build_emotion_targets
from edge_ser_train.pipeline import filter_readable_clips
from edge_ser_train.recipe import load_recipe
from edge_ser_train.run_directory import save_arrays

SHIPPED = load_recipe("shipped-full")
_MAX_SAMPLES = 4 * SAMPLE_RATE_HZ
_DRAW_COUNT = 4500  # docs/benchmarks.md gives what four times as many gain.
_INVERSE_PENALTIES = 0.0001, 0.0003, 0.001, 0.003, 0.01


def train_probe(name: str, corpora: Path, corpus_names: Iterable[str], output_path: Path) -> None:
    """Train a logistic regression on a peer's features, and save its arrays.

    The penalty is chosen on the steering corpora's tuning half, as edge-ser's settings were.
    """
    clips = [clip for corpus_name in corpus_names for clip in read_clips(corpora / corpus_name)]
    noise_directories = link_noise_directories(corpora, output_path.parent)
    dataset, rng = filter_readable_clips(split_clips(clips, SHIPPED)), np.random.default_rng(0)
    augmenter = Augmenter.from_recipe(
        SHIPPED, dataset.training, split_noise(noise_directories, SHIPPED)[0]
    )

    def extract_dataset(selected: list[Clip], augment: bool) -> tuple[Floats, np.ndarray]:
        rows = []
        for clip in tqdm(selected, name, unit="clip", mininterval=10):
            speech = CachedAudio.from_source(clip).read(0, _MAX_SAMPLES)
            if augment:
                speech = augmenter.apply(speech, noise.compute_speech_power(speech), rng)
            rows.append(extract_features(name, speech))
        return np.array(rows), np.array([dataset.labels.index(clip.label) for clip in selected])

    targets = build_emotion_targets(SHIPPED, dataset)
    drawn = np.searchsorted(targets.cumulative_probabilities, rng.random(_DRAW_COUNT))
    features, truth = extract_dataset([dataset.training[index] for index in drawn], True)
    held_out, held_out_truth = extract_dataset(
        [clip for clip in dataset.validation if clip.corpus in SHIPPED.split.unseen_corpora], False
    )
    limits = np.percentile(features, [0.5, 99.5], axis=0).astype(np.float32)  # Some have outliers.
    features, held_out = features.clip(*limits), held_out.clip(*limits)
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-9
    features, held_out = (features - mean) / deviation, (held_out - mean) / deviation
    clip_weights = targets.emotions[drawn].sum(axis=1)

    def fit_probe(inverse_penalty: float) -> LogisticRegression:
        probe = LogisticRegression(C=inverse_penalty, max_iter=300)
        return probe.fit(features, truth, clip_weights)

    def compute_tuning_accuracy(probe: LogisticRegression) -> float:
        return round(100 * balanced_accuracy_score(held_out_truth, probe.predict(held_out)), 1)

    best = max(map(fit_probe, _INVERSE_PENALTIES), key=compute_tuning_accuracy)
    weights = best.coef_ / deviation
    arrays = {"weights": weights, "biases": best.intercept_ - weights @ mean, "limits": limits}
    save_arrays(output_path, arrays | {"labels": np.array(dataset.labels)})
