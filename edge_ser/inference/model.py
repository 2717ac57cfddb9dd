"""A loaded model: an always-on network and, in `full`, the stages that run once per utterance."""

import os
import zlib
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from edge_ser.audio import AnyPath, Floats
from edge_ser.audio.activity import find_active_span
from edge_ser.errors import EdgeSerError
from edge_ser.inference.frontend import compute_frame_power
from edge_ser.inference.interpreter import Network, count_usable_threads
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.pooling import pool
from edge_ser.inference.sounds import (
    HEAD_CLASSES,
    MIN_VOCAL_PROBABILITY,
    SOUNDS_OUTPUT,
    mask_sound_frames,
)
from edge_ser.inference.stages import VOICE, Stages, upsample_outputs

_ASSETS = Path(__file__).parents[1] / "assets"
SHIPPED_MODELS = {name: _ASSETS / f"{name}.tflite" for name in ("full", "edge")}
DEFAULT_MODEL = "full"
MAX_MODEL_BYTES = 2**31  # The limit of the flatbuffer format.
MARGIN_S = 0.3  # The context on each side of speech.


def resolve_model_path(name_or_path: AnyPath | None) -> Path:
    """Return the file of a shipped model's name, or the given path. None is the default model."""
    name = DEFAULT_MODEL if name_or_path is None else os.fspath(name_or_path)
    return SHIPPED_MODELS.get(name) or Path(name)


class Model:
    """A model file, ready to run. Threads may share one.

    Args:
        path: `"full"`, `"edge"`, the path of a `.tflite` file, or None for the default model.
        threads: The thread count of the stem and the voice head, up to `count_usable_threads()`.

    Attributes:
        id: The file's CRC-32, in hexadecimal.
        has_vad: Whether the always-on network detects speech, which a stream requires.

    Raises:
        EdgeSerError: The file is missing, damaged, or from a newer edge-ser.
    """

    def __init__(self, path: AnyPath | None = None, threads: int = 1) -> None:
        if not (isinstance(threads, int) and threads >= 1):
            raise EdgeSerError(f"threads must be a whole number above 0, not {threads!r:.40}")
        self.path, self.threads = resolve_model_path(path), min(threads, count_usable_threads())
        try:
            self.id, file = _read_model_file(self.path)
            self.metadata = file.metadata
            self.front_end = self.metadata.front_end
            self.network = Network(file.network)
            self.stages = Stages(file, self.threads)
            voice_head = file.stages.get(VOICE)
            self.voice_head_id = f"{zlib.crc32(voice_head):08x}" if voice_head else None
            self.has_vad = "speech" in self.network.output_sizes
            self._validate_shapes()
        except OSError as error:
            raise EdgeSerError(f"{self.path}: {error.strerror}; check the path") from None
        except ValueError as error:
            raise EdgeSerError(f"{self.path}: {error}") from None

    def infer(self, spectra: Floats) -> FrameOutputs:
        """Run the always-on network on the `(frames, planes, bands)` of `FrontEnd.analyse`."""
        spectra = prepare_network_input(spectra, self.metadata.min_frames, trim=not self.has_vad)
        return self.run(self.front_end.normalise(spectra))

    def run(self, features: Floats) -> FrameOutputs:
        """Run the always-on network on `(frames, bands, channels)` features of any length."""
        # In the layout comb2, the feature types follow each other along the time axis.
        sections = features.reshape(self.front_end.get_feature_shape(1)[0], -1, *features.shape[1:])
        frame_count, window = sections.shape[1], self.metadata.window_frames
        if window is None:
            return self._run_network(features, frame_count)
        # A short clip is repeated to fill a fixed window, and a long one is covered by overlapping
        # windows. Each frame's outputs come from the window whose centre is nearest.
        hop = max(2, window // 4 * 2)
        starts = [*range(0, frame_count - window - 1, hop), max(0, frame_count - window)]
        bounds = [0, *((a + b + window) // 2 for a, b in pairwise(starts)), frame_count]
        parts = []
        for start, (first, end) in zip(starts, pairwise(bounds), strict=True):
            filled = sections.take(np.arange(start, start + window), axis=1, mode="wrap")
            outputs = self._run_network(filled.reshape(-1, *features.shape[1:]), window)
            parts.append(outputs[first - start : end - start])
        return FrameOutputs.concatenate(parts)

    def refine(
        self,
        vad_outputs: FrameOutputs,
        samples: Floats,
        with_voice: bool = False,
        with_embedding: bool = False,
    ) -> FrameOutputs:
        """Run the stages on the frames that hold a human voice, and fuse their outputs.

        Args:
            vad_outputs: The result of `infer`. It is returned as it is if there are no stages.
            samples: The 16 kHz samples that its frames cover.
            with_voice: Whether to compute the field `voice`.
            with_embedding: Whether to keep the field `embedding`.
        """
        if not self.stages:
            return vad_outputs
        metadata, speech = self.metadata, vad_outputs.speech
        vocal = vad_outputs.vocal if metadata.sounds and vad_outputs.vocal is not None else speech
        if metadata.has_speech(speech):
            is_active = np.maximum(speech, vocal) > 0.5
        elif metadata.has_voice(vocal):  # A sound, or a word that only the stages are sure of.
            is_active = vocal > MIN_VOCAL_PROBABILITY
        else:
            return self.fuse(vad_outputs, None)
        stage_outputs = self.run_stages(samples, is_active, with_voice, with_embedding)
        return mask_sound_frames(self.fuse(vad_outputs, stage_outputs), metadata)

    def run_stages(
        self,
        samples: Floats,
        is_active: np.ndarray,
        with_voice: bool = False,
        with_embedding: bool = False,
    ) -> FrameOutputs:
        """Run the stages on the frames within `MARGIN_S` of an active one; the others get zeros."""
        hop, margin = self.front_end.hop_samples, round(MARGIN_S / self.front_end.hop_s)
        indices = np.flatnonzero(np.convolve(is_active, np.ones(2 * margin + 1))[margin:-margin])
        selected = samples[: len(is_active) * hop].reshape(-1, hop)[indices].ravel()
        layer = self.stages.embedding_layer if with_embedding else None
        tensors = self.stages.run(selected, len(indices), [layer] if layer else [], with_voice)
        if layer:
            tensors["embedding"] = tensors.pop(layer)
        if len(indices) < len(is_active):
            for name, values in tensors.items():
                tensors[name] = np.zeros((len(is_active), *values.shape[1:]), values.dtype)
                tensors[name][indices] = values
        return FrameOutputs.from_tensors(tensors)

    def embed_voice(self, samples: Floats, frame_count: int) -> Floats:
        """Run only the voice head on 16 kHz samples; return `(frame_count, voice_size)` values."""
        return self.stages.run_voice_head(samples, frame_count)

    def fuse(self, vad_outputs: FrameOutputs, stage_outputs: FrameOutputs | None) -> FrameOutputs:
        """Combine the always-on network's outputs with the stages', if those ran."""
        vad_fraction = self.metadata.gate_share
        # With a `gate_share` of 0, the always-on network may have other labels than the model.
        vad_logits = vad_outputs.logits if vad_fraction else None
        fused = replace(vad_outputs, logits=vad_logits, attributes=None)
        if stage_outputs is None:
            return fused
        fused = replace(fused, **stage_outputs.to_tensors())
        # The always-on network is less sure of short words, so from 0.5 on it has no veto.
        fused.speech = np.minimum(2 * vad_outputs.speech, stage_outputs.speech)
        if vad_logits is not None and stage_outputs.logits is not None:
            # The always-on network's logits are valid only under its own attention.
            pooled = pool(vad_logits, vad_outputs.weights)
            fused.logits = (1 - vad_fraction) * stage_outputs.logits + vad_fraction * pooled
        return fused

    def _run_network(self, features: Floats, frame_count: int) -> FrameOutputs:
        tensors = upsample_outputs(self.network(features), frame_count)
        if not self.has_vad:
            tensors["speech"] = np.ones(frame_count, np.float32)
        return FrameOutputs.from_tensors(tensors)

    def _validate_shapes(self) -> None:
        """Raise `EdgeSerError` for the first mismatch between the metadata and the networks."""
        metadata, vad_sizes = self.metadata, self.network.output_sizes
        sizes = self.stages.output_sizes or vad_sizes
        label_count = len(metadata.labels)
        checks: list[tuple[str, object, object]] = [
            (
                "the front end's (bands, channels)",
                self.front_end.get_feature_shape(1)[1:],
                self.network.frame_shape,
            ),
            ("the size of `logits`", label_count, sizes.get("logits", 0)),
            (
                "the size of `attributes`",
                0 if metadata.emotion_coordinates else len(metadata.attributes),
                sizes.get("attributes", 0),
            ),
            (
                "the size of `sounds`",
                len(HEAD_CLASSES) if metadata.sounds else 0,
                sizes.get(SOUNDS_OUTPUT, 0),
            ),
        ]
        if metadata.gate_share:
            checks.append(
                ("the size of the VAD's `logits`", label_count, vad_sizes.get("logits", 0))
            )
        if self.stages:
            checks.append(("the size of the VAD's `speech`", 1, vad_sizes.get("speech", 0)))
            checks.append(("the size of the heads' `speech`", 1, sizes.get("speech", 0)))
        if metadata.sounds:
            checks.append(("the size of the VAD's `vocal`", 1, vad_sizes.get("vocal", 0)))
        for quantity, expected, actual in checks:
            if actual != expected:
                raise EdgeSerError(
                    f"{quantity} is {expected} by the metadata, but {actual} in the network; "
                    "run `edge-ser convert` again"
                )


def _read_model_file(path: Path) -> tuple[str, ModelFile]:
    """Return the model's id and its parsed file."""
    with path.open("rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_MODEL_BYTES:
            raise EdgeSerError(
                f"its {size:,} bytes are larger than a model can be ({MAX_MODEL_BYTES:,})"
            )
        content = file.read(size)  # A device such as /dev/zero is endless, and has a size of 0.
    return f"{zlib.crc32(content):08x}", ModelFile.from_bytes(content)


def prepare_network_input(spectra: Floats, min_frames: int, trim: bool) -> Floats:
    """Trim leading and trailing silence if `trim`, and repeat the frames up to `min_frames`."""
    if trim:
        spectra = spectra[find_active_span(compute_frame_power(spectra))]
    if len(spectra) < min_frames:  # Unlike padding, repetition preserves the statistics.
        spectra = np.resize(spectra, (min_frames, *spectra.shape[1:]))
    return spectra
