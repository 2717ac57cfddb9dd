"""Whether attention avoids silence and corruption, and whether it predicts errors."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip
from edge_ser.evaluation import noise
from edge_ser.evaluation.noise import NoiseSource
from edge_ser.inference.model import prepare_network_input
from edge_ser.inference.pooling import softmax
from edge_ser_train.run_directory import Run

_STRIDE = 4  # Of the attention map, after the network's two poolings.
_PAUSE_SAMPLES = SAMPLE_RATE_HZ // 2
_PAUSE_LEVEL = 1e-4
_PATCH_FRACTION = 1 / 3  # Of a spectrogram's length, and of its height.


@dataclass(frozen=True)
class Attention:
    """One fold's attention measurements."""

    figures: dict[str, float]  # In percent.
    maps_npz: bytes | None  # One clip's `silence` and `patches`, and the `_attention` of each.


class AttentionProbe:
    """The paper's network in Keras, since its model file gives no attention map."""

    def __init__(self, run: Run) -> None:
        from edge_ser_train.networks.backend import keras
        from edge_ser_train.training.objective import build_training_model

        self._recipe = run.load_recipe()
        network = build_training_model(self._recipe, self._recipe.emotions, run).network
        attention_map = keras.ops.cast(network.get_layer("attention").output, "float32")
        self._network = keras.Model(network.input, [network.output["logits"], attention_map])
        self._network.compile(jit_compile=False, run_eagerly=True)  # Every clip has its own length.

    def measure(
        self, clips: list[Clip], sources: list[NoiseSource], snr_db: float, saves_maps: bool
    ) -> Attention:
        """Measure attention on pauses and patches, and how well it predicts errors at an SNR."""
        ratios: dict[str, list[float]] = {"silence": [], "patches": []}
        maps, observations = {}, []
        for index, clip in enumerate(clips):
            speech, rng = audio.read_audio(clip.path), np.random.default_rng(index)
            for name, corrupt in (
                ("silence", self._insert_pause),
                ("patches", self._insert_patches),
            ):
                features, is_corrupted = corrupt(speech, rng)
                attention_map = self._infer(features)[1]
                inside = _downsample_mask(is_corrupted, attention_map.shape)
                if inside.any() and not inside.all():
                    ratios[name].append(
                        100 * attention_map[inside].mean() / attention_map[~inside].mean()
                    )
                if not index:
                    shifted = features[::_STRIDE, :, 0] - features.min()
                    maps[name] = (255 * shifted / np.ptp(features)).astype(np.uint8)
                    maps[f"{name}_attention"] = attention_map.astype(np.float16)
            background = sources[index % len(sources)](len(speech), rng)
            for samples in (speech, noise.mix(speech, background, snr_db)):
                scores, attention_map = self._infer(self._compute_features(samples))
                is_correct = self._recipe.emotions[scores.argmax()] == clip.label
                observations.append((is_correct, attention_map.mean(), scores.max()))

        metrics = {f"attention_on_{name}": float(np.mean(x)) for name, x in ratios.items() if x}
        correct, attention, confidence = np.array(observations).T
        if 0 < correct.mean() < 1:
            metrics["attention_auc"] = compute_auc(attention, correct == 1)
            metrics["confidence_auc"] = compute_auc(confidence, correct == 1)
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **maps)
        return Attention(metrics, file.getvalue() if saves_maps else None)

    def _infer(self, features: Floats) -> tuple[np.ndarray, Floats]:
        logits, attention_map = self._network.predict_on_batch(features[None])
        return softmax(logits.ravel()), attention_map[0].mean(axis=-1)

    def _compute_features(self, samples: Floats, trim: bool = True) -> Floats:
        front_end = self._recipe.front_end
        spectra = prepare_network_input(front_end.analyse(samples), self._recipe.min_frames, trim)
        return front_end.normalise(spectra)

    def _insert_pause(self, speech: Floats, rng: Generator) -> tuple[Floats, np.ndarray]:
        front_end, middle = self._recipe.front_end, len(speech) // 2
        pause = _PAUSE_LEVEL * noise.generate_white_noise(_PAUSE_SAMPLES, rng)
        features = self._compute_features(np.insert(speech, middle, pause), trim=False)
        is_corrupted = np.zeros(features.shape[:2], bool)
        first = -(-middle // front_end.hop_samples)
        self._view_by_feature_type(is_corrupted)[
            :, first : front_end.count_frames(middle + len(pause))
        ] = True
        return features, is_corrupted

    def _insert_patches(self, speech: Floats, rng: Generator) -> tuple[Floats, np.ndarray]:
        features = self._compute_features(speech)
        is_corrupted = np.zeros(features.shape[:2], bool)
        for plane in self._view_by_feature_type(is_corrupted):
            size = np.round(_PATCH_FRACTION * np.array(plane.shape)).astype(int)
            corner = rng.integers(plane.shape - size)
            plane[tuple(map(slice, corner, corner + size))] = True
        features[is_corrupted] = rng.uniform(
            features.min(), features.max(), features[is_corrupted].shape
        )
        return features, is_corrupted

    def _view_by_feature_type(self, mask: np.ndarray) -> np.ndarray:
        """Return a view with one row per feature type, which comb2 concatenates in time."""
        return mask.reshape(self._recipe.front_end.get_feature_shape(1)[0], -1, mask.shape[1])


def compute_auc(values: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the ROC AUC in percent of `values` as a predictor of `is_correct`."""
    return float(50 + 50 * np.sign(values[is_correct, None] - values[~is_correct]).mean())


def _downsample_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Sample the input's mask at the receptive field centre of each attention map point."""
    indices = (
        _STRIDE * np.arange(points) + (size - _STRIDE * (points - 1)) // 2
        for size, points in zip(mask.shape, shape, strict=True)
    )
    return mask[np.ix_(*indices)]
