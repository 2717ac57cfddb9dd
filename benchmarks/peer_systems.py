"""The systems that `peers.py` compares. As a script, it times one in a process of its own."""

import functools
import gc
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from setups import measure_cpu_ms

from edge_ser import Prediction, Recognizer
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import trim_silence
from edge_ser.commands.bench import load_example_clip
from edge_ser.inference.pooling import softmax

TITLES = {
    "full": "edge-ser `full`",
    "edge": "edge-ser `edge`",
    "whisper": "whisper-small, probe",
    "compare": "openSMILE ComParE, linear",
}
_MIN_SAMPLES = SAMPLE_RATE_HZ // 4  # openSMILE gives no functionals for much less.
_LABEL_COUNT = 7
_WHISPER_MODEL, _WHISPER_LAYERS = "openai/whisper-small", (4, 6)


@functools.cache
def _load_smile() -> Any:
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)


@functools.cache
def _load_whisper() -> tuple[Any, Any]:
    """Return the feature extractor, and the encoder without its unused layers."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    encoder = WhisperModel.from_pretrained(_WHISPER_MODEL, dtype=dtype).encoder.eval()
    del encoder.layers[max(_WHISPER_LAYERS) :]
    return WhisperFeatureExtractor.from_pretrained(_WHISPER_MODEL), encoder


def _encode_whisper(samples: Floats) -> Floats:
    """Return the concatenated means of `_WHISPER_LAYERS`, without Whisper's padding to 30 s."""
    import torch
    from torch.nn.functional import gelu

    extractor, encoder = _load_whisper()
    mel = extractor(samples, sampling_rate=SAMPLE_RATE_HZ, padding="longest", return_tensors="pt")
    with torch.inference_mode():
        hidden = gelu(encoder.conv1(mel.input_features.to(encoder.dtype)))
        hidden = gelu(encoder.conv2(hidden)).transpose(1, 2)
        positions = encoder.embed_positions.weight[: hidden.shape[1]]
        hidden, layer_outputs = hidden + positions, []
        for layer_number, layer in enumerate(encoder.layers, 1):
            hidden = layer(hidden, None)
            if layer_number in _WHISPER_LAYERS:
                layer_outputs.append(hidden - positions)
    return torch.cat(layer_outputs, -1)[0].float().mean(0).numpy()


EXTRACTORS: dict[str, Callable[[Floats], Floats]] = {
    "compare": lambda speech: _load_smile()(speech, SAMPLE_RATE_HZ).ravel(),
    "whisper": _encode_whisper,
}


def extract_features(name: str, samples: Floats) -> Floats:
    """Trim silence and normalize the level, which neither peer does, and run its extractor."""
    speech = trim_silence(samples)
    speech = np.pad(speech, (0, max(0, _MIN_SAMPLES - len(speech))))
    return EXTRACTORS[name](0.9 * speech / (np.abs(speech).max() + 1e-9))


class Probe:
    """A linear classifier on a peer's features, behind the interface of `Recognizer`."""

    attributes: tuple[str, ...] = ()

    def __init__(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        self._name, self.arrays = name, arrays
        self.labels: tuple[str, ...] = tuple(arrays["labels"].tolist())

    def predict(self, samples: Floats, rate_hz: float) -> Prediction:
        features = extract_features(self._name, samples).clip(*self.arrays["limits"])
        probabilities = softmax(self.arrays["weights"] @ features + self.arrays["biases"])
        scores = dict(zip(self.labels, probabilities.tolist(), strict=True))
        return Prediction(self.labels[probabilities.argmax()], float(probabilities.max()), scores)


def _create_untrained_probe(name: str) -> Probe:
    """Return a probe of the trained one's shape, which takes the same time and memory."""
    feature_count = len(extract_features(name, load_example_clip()))
    labels = [str(index) for index in range(_LABEL_COUNT)]
    arrays = {
        "labels": np.array(labels),
        "limits": np.zeros((2, feature_count), np.float32),
        "weights": np.zeros((len(labels), feature_count), np.float32),
        "biases": np.zeros(len(labels), np.float32),
    }
    return Probe(name, arrays)


def measure_costs(name: str) -> dict[str, float]:
    """Return a system's CPU time for 3 s of speech, the process's memory, and the model's size."""
    system = _create_untrained_probe(name) if name in EXTRACTORS else Recognizer(name)
    predict = functools.partial(system.predict, load_example_clip(), SAMPLE_RATE_HZ)
    predict()
    gc.collect()  # Frees Whisper's decoder, which is loaded and never used.
    latency_ms = measure_cpu_ms({name: predict}, round_count=1, repeats=21)[name]
    if isinstance(system, Recognizer):
        size_bytes = system.model.path.stat().st_size
    else:
        size_bytes = sum(array.nbytes for array in system.arrays.values())
    if name == "whisper":
        size_bytes += sum(weights.nbytes for weights in _load_whisper()[1].parameters())
    resident_kb = int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0])
    return {
        "latency_ms": round(latency_ms, 2),
        "memory_mb": round(1024e-6 * resident_kb),
        "size_mb": round(size_bytes / 1e6, 2),
    }


if __name__ == "__main__":
    print(json.dumps(measure_costs(sys.argv[1])))
