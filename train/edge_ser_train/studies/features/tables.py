"""Each clip's features in each condition, extracted once and cached for all the small models."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_samples
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation import noise
from edge_ser_train.data.crops import get_crop_frame_count
from edge_ser_train.data.scales import standardize_ratings
from edge_ser_train.data.validation import UNLABELLED, Validation, ValidationRow
from edge_ser_train.run_directory import save_arrays
from edge_ser_train.studies.features.feature_sets import HOP_S, FeatureSet
from edge_ser_train.studies.features.plan import SELECTION_SNR_DB, TEST_SNRS_DB, format_condition
from edge_ser_train.studies.features.study_data import Radio, StudyData

log = logging.getLogger(__name__)

CORPUS = "study"
_MIN_LENGTH_S, _MAX_LENGTH_S = 0.2, 10
_MAX_DEVIATIONS = 3  # Some descriptors have peaks of a hundred deviations.


@dataclass(frozen=True)
class Tables:
    """`training.npz`, `development.npz` and `test.npz` in a directory, each a `Validation`."""

    directory: Path
    features: FeatureSet
    study_data: StudyData

    def prepare(self, with_test: bool) -> None:
        """Extract the missing tables; the test table only `with_test`."""
        study_data, dataset = self.study_data, self.study_data.dataset
        self.directory.mkdir(parents=True, exist_ok=True)
        self._write_table("training", dataset.training, study_data.radio, ())
        self._write_table("development", dataset.validation, study_data.radio, [SELECTION_SNR_DB])
        if with_test:
            self._write_table("test", study_data.test, study_data.test_radio, TEST_SNRS_DB)

    def _write_table(
        self, part: str, clips: list[Clip], radio: Radio, snrs_db: Sequence[int]
    ) -> None:
        path, moments_path = self.directory / f"{part}.npz", self.directory / "moments.npz"
        if path.exists():
            return
        progress = tqdm(clips, f"{self.features.name}, {part}", unit="clip", mininterval=5, delay=2)
        rows = [
            row for n, c in enumerate(progress) for row in self._extract_rows(c, n, radio, snrs_db)
        ]
        if not rows:
            raise EdgeSerError(f"none of the {part} clips could be read")
        if part == "training":
            save_arrays(moments_path, _compute_moments([row.features for row in rows]))
        moments = dict(np.load(moments_path))
        for row in rows:
            standard = (row.features - moments["mean"]) / moments["deviation"]
            row.features[:] = standard.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        save_arrays(path, vars(Validation.from_rows(rows, list(self.study_data.dataset.scales))))

    def _extract_rows(
        self, clip: Clip, index: int, radio: Radio, snrs_db: Sequence[int]
    ) -> Iterator[ValidationRow]:
        try:
            speech = _read_clip(clip)
        except EdgeSerError as error:
            log.warning("skipped %s", error)
            return
        versions = {format_condition(None): speech}
        if snrs_db:  # The same noise at every SNR.
            noise_samples = radio(len(speech), np.random.default_rng(index))
            versions |= {
                format_condition(snr): noise.mix(speech, noise_samples, snr) for snr in snrs_db
            }
        labels = self.study_data.dataset.labels
        truth = labels.index(clip.label) if clip.label in labels else UNLABELLED
        (ratings,) = standardize_ratings([clip], self.study_data.dataset.scales)
        for condition, samples in versions.items():
            frames = self.features.extract(samples)
            # Quantized lengths allow batching. At most 0.16 s is dropped or repeated.
            length = get_crop_frame_count(len(frames) * HOP_S, HOP_S)
            frames = frames.take(range(length), axis=0, mode="wrap")
            yield ValidationRow(frames, CORPUS, condition, truth, ratings)


def _read_clip(clip: Clip) -> Floats:
    """Bypass the training cache, which normalises the level: loudness is a descriptor."""
    speech = read_samples(clip)[: _MAX_LENGTH_S * SAMPLE_RATE_HZ]
    if len(speech) < _MIN_LENGTH_S * SAMPLE_RATE_HZ or not speech.var():
        raise EdgeSerError(f"{clip.path}: silent, or shorter than {_MIN_LENGTH_S} s")
    return speech


def _compute_moments(clips: list[np.ndarray]) -> dict[str, np.ndarray]:
    count = sum(map(len, clips))
    mean = sum(frames.sum(axis=0, dtype=np.float64) for frames in clips) / count
    variance = sum(np.square(frames - mean).sum(axis=0) for frames in clips) / count
    return {"mean": np.asarray(mean), "deviation": np.sqrt(variance) + 1e-12}
