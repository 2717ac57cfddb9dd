"""The networks that run once per utterance: a frozen stem, and the heads."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.interpreter import Network
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.pooling import PROBABILITY_OUTPUTS

FEATURES = "features"  # As a stage's `input`: the output of the latest front end.
VOICE = "voice"  # The name of the voice head, and of its output.
_MAX_WINDOW_S = 6.5  # Self-attention's time and memory are quadratic in the length.


class Stages:
    """A model file's per-utterance networks, run in order. It is falsy if there are none.

    Args:
        file: The model file.
        threads: The thread count of the networks that read features: the stem and the voice head.

    Attributes:
        output_sizes: The size of each of the heads' outputs, by name.
        embedding_layer: The name of the stem's output that the emotion head reads, if any.

    Raises:
        EdgeSerError: A stage's input is missing, or has another shape than its network takes.
    """

    def __init__(self, file: ModelFile, threads: int = 1) -> None:
        self._stages = file.metadata.stages
        self.networks = {  # The heads on the stem are too small to gain from threads.
            name: Network(file.stages[name], threads if stage.input == FEATURES else 1)
            for name, stage in self._stages.items()
        }
        self.output_sizes: dict[str, int] = {}
        self.embedding_layer: str | None = None
        shapes: dict[str, tuple[int, ...]] = {}
        for name, stage in self._stages.items():
            network = self.networks[name]
            if stage.front_end:
                shapes[FEATURES] = stage.front_end.get_feature_shape(1)[1:]
            if shapes.get(stage.input) != network.frame_shape:
                raise EdgeSerError(
                    f"stage `{name}` takes `{stage.input}` shaped {network.frame_shape}, but the "
                    f"earlier stages give {shapes}; run `edge-ser convert` again"
                )
            shapes |= {output: (1, size) for output, size in network.output_sizes.items()}
            if not stage.front_end:
                self.output_sizes |= network.output_sizes
            if "speech" in network.output_sizes:
                self.embedding_layer = stage.input

    def __bool__(self) -> bool:
        return bool(self._stages)

    @property
    def voice_size(self) -> int:
        """The length of a voice embedding; 0 without a voice head."""
        return self.output_sizes.get(VOICE, 0)

    def run(
        self,
        samples: Floats,
        frame_count: int,
        layers: Sequence[str] = (),
        with_voice: bool = False,
    ) -> dict[str, Floats]:
        """Run the stem and the heads.

        Args:
            samples: 16 kHz mono, shaped `(n,)`.
            frame_count: The number of rows that each output is upsampled to.
            layers: The names of the stem's outputs to return too.
            with_voice: Whether to run the voice head, whose output is biometric.

        Returns:
            The outputs by name, shaped as `upsample_outputs` gives them.
        """
        stage_names = [name for name in self._stages if with_voice or name != VOICE]
        return self._run_stages(samples, frame_count, stage_names, (*self.output_sizes, *layers))

    def run_voice_head(self, samples: Floats, frame_count: int) -> Floats:
        """Run the voice head without the stem; return `(frame_count, voice_size)` values."""
        return self._run_stages(samples, frame_count, [VOICE], [VOICE])[VOICE]

    def _run_stages(
        self,
        samples: Floats,
        frame_count: int,
        stage_names: Collection[str],
        output_names: Sequence[str],
    ) -> dict[str, Floats]:
        window_count = math.ceil(len(samples) / (_MAX_WINDOW_S * SAMPLE_RATE_HZ))
        windows = [self._run_window(w, stage_names) for w in np.array_split(samples, window_count)]
        outputs = {
            name: np.concatenate([window[name] for window in windows])
            for name in output_names
            if name in windows[0]
        }
        return upsample_outputs(outputs, frame_count)

    def _run_window(self, samples: Floats, stage_names: Collection[str]) -> dict[str, Floats]:
        tensors: dict[str, Floats] = {}
        for name, stage in self._stages.items():
            if stage.front_end:
                tensors[FEATURES] = stage.compute_features(samples)
            if name in stage_names:
                network = self.networks[name]
                tensors |= network(tensors[stage.input].reshape(-1, *network.frame_shape))
        return tensors


def upsample_outputs(outputs: dict[str, Floats], frame_count: int) -> dict[str, Floats]:
    """Repeat `(steps, size)` outputs to `(frame_count, size)`, or probabilities to one axis."""
    upsampled = {}
    indices_by_length: dict[int, np.ndarray] = {}
    for name, values in outputs.items():
        if len(values) not in indices_by_length:
            indices_by_length[len(values)] = np.arange(frame_count) * len(values) // frame_count
        axis = None if name in PROBABILITY_OUTPUTS else 0
        upsampled[name] = values.take(indices_by_length[len(values)], axis)  # Faster than indexing.
    return upsampled
