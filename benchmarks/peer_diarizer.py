"""The diarisation peer: Resemblyzer's speaker encoder, with spectral clustering."""

import pickle
import tempfile
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from conversation_scenes import ReferenceTurn

from edge_ser.analysis.spans import STEP_S
from edge_ser.audio import SAMPLE_RATE_HZ, Floats


class ResemblyzerDiarizer:
    """Resemblyzer's embeddings of 1.6 s windows, clustered as Wang et al. (2018) do."""

    def __init__(self) -> None:
        import resemblyzer
        import torch

        torch.set_num_threads(1)
        arrays = read_legacy_weights(Path(resemblyzer.__file__).with_name("pretrained.pt"))
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "weights.pt")
            torch.save({"model_state": {k: torch.tensor(v) for k, v in arrays.items()}}, path)
            self._encoder = resemblyzer.VoiceEncoder("cpu", verbose=False, weights_fpath=path)

    def diarize(
        self, samples: Floats, speech: Sequence[ReferenceTurn], speaker_count: int | None
    ) -> list[ReferenceTurn]:
        """Attribute `speech`, which edge-ser detected, so that only the clustering differs."""
        from resemblyzer import normalize_volume
        from spectralcluster import SpectralClusterer, configs

        _, embeddings, windows = self._encoder.embed_utterance(
            normalize_volume(samples, -30), return_partials=True, rate=2
        )
        centres_s = np.array([(w.start + w.stop) / 2 / SAMPLE_RATE_HZ for w in windows])
        steps_s = np.concatenate([np.arange(a, b - STEP_S / 2, STEP_S) for a, b, _ in speech])
        nearest = np.abs(steps_s[:, None] - centres_s).argmin(axis=1)
        used, indices = np.unique(nearest, return_inverse=True)
        labels = SpectralClusterer(
            min_clusters=speaker_count or 1,
            max_clusters=speaker_count or 8,
            refinement_options=configs.icassp2018_refinement_options,
            custom_dist="cosine",
        ).predict(embeddings[used])
        return [(t, t + STEP_S, str(n)) for t, n in zip(steps_s, labels[indices], strict=True)]


class _TensorUnpickler(pickle.Unpickler):
    """Reads float32 tensors as `(storage_key, offset, shape, ...)`, and refuses other classes."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "collections.OrderedDict": OrderedDict,
            "torch.FloatStorage": None,
            "torch._utils._rebuild_tensor_v2": lambda *fields: fields,
        }
        return allowed[f"{module}.{name}"]

    def persistent_load(self, storage: Any) -> Any:
        return storage[2]


def read_legacy_weights(path: Path) -> dict[str, Floats]:
    """Read the `model_state` of a checkpoint from before PyTorch 1.6, running none of its code.

    PyTorch itself loads that format only with `weights_only=False`, which can run any code.
    """
    with path.open("rb") as file:
        *_, checkpoint, keys = (_TensorUnpickler(file).load() for _ in range(5))
        storages = {
            key: np.frombuffer(file.read(4 * int.from_bytes(file.read(8), "little")), np.float32)
            for key in keys
        }
    return {
        name: storages[key][offset : offset + np.prod(shape)].reshape(shape)
        for name, (key, offset, shape, *_) in checkpoint["model_state"].items()
    }
