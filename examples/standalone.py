"""The `edge` model with numpy and the TFLite interpreter alone, as docs/model-format.md gives it.

    python examples/standalone.py edge_ser/assets/edge.tflite speech.wav

The recording is a 16-bit mono WAV at 16 kHz, of 0.6 to 12 s.
"""

import json
import sys
import wave
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def compute_features(samples):
    """Return magnitude and modified group delay, shaped `(frames, 64, 2)`."""
    n = np.arange(512)
    window = 0.54 - 0.46 * np.cos(2 * np.pi * n / 512)
    frames = np.lib.stride_tricks.sliding_window_view(samples, 512)[::320]
    x = (frames - (frames @ window / window.sum())[:, None]) * window
    spectrum, ramped = np.fft.rfft(x) / 512, np.fft.rfft(x * n / 256) / 512
    power = np.abs(spectrum[:, :256]) ** 2
    power[:, 0] = power[:, 1]

    edges = np.geomspace(23.4, 278.4, 66) - 22.4
    widths = np.maximum((edges[2:] - edges[:-2]) / 2, 1)
    triangles = np.maximum(1 - np.abs(n[:256, None] - edges[1:-1]) / widths, 0)
    bands = power @ (triangles / triangles.sum(axis=0))
    level = (bands.sum(axis=1) ** 2).sum() / bands.sum()
    magnitude = 0.25 * np.log(bands / level + 1e-7) + 2

    cosines = np.cos(np.outer(n[:64] + 0.5, n[:8]) * np.pi / 64)
    cosines /= np.linalg.norm(cosines, axis=0)
    envelope = np.exp(np.log(power[:, 2:66] + 1e-30) @ cosines @ cosines.T)
    delay = (spectrum * ramped.conj()).real[:, 2:66] / envelope
    mgd = np.sign(delay) * np.abs(delay) ** 0.3 - 1
    return np.stack([magnitude, mgd], axis=-1).clip(-4, 4)


def run_network(path, features):
    """Return each of the network's outputs, as floats shaped `(steps, values)`."""
    network = Interpreter(path).get_signature_runner()  # It resizes the input as required.
    scale, zero_point = network.get_input_details()["features"]["quantization"]
    quantised = np.rint(features / scale + zero_point).clip(-128, 127).astype(np.int8)
    outputs = {}
    for name, values in network(features=quantised[None]).items():
        scale, zero_point = network.get_output_details()[name]["quantization"]
        outputs[name] = (values[0, :, 0].astype(float) - zero_point) * scale
    return outputs


def predict(path, samples):
    """Return the label, and each emotion's score."""
    metadata = json.loads(zipfile.ZipFile(path).read("edge-ser.json"))["metadata"]
    rule, steps = metadata["decision"], run_network(path, compute_features(samples))
    weights = (steps["speech"] * steps["attention"])[:, 0] + 1e-6
    exponentials = np.exp(weights @ steps["logits"] / weights.sum() / rule["temperature"])
    scores = dict(zip(metadata["labels"], exponentials / exponentials.sum(), strict=True))

    label = max(scores, key=scores.get)
    odds = max(rule["min_odds_over_neutral"], rule.get("odds_by_emotion", {}).get(label, 0))
    speech_s = max(0.04 * steps["speech"].sum(), 0.1)
    odds **= max(1, rule.get("full_evidence_s", 0) / speech_s) ** 0.5
    required = max(rule["min_emotion_confidence"], odds * scores["neutral"])
    if 0.04 * (steps["speech"] > rule["sure_speech"]).sum() < rule["min_speech_s"]:
        return "no_speech", scores
    if scores[label] < (rule["min_confidence"] if label == "neutral" else required):
        return "uncertain", scores
    return label, scores


if __name__ == "__main__":
    with wave.open(sys.argv[2]) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    label, scores = predict(sys.argv[1], samples)
    print(json.dumps({"label": label, "scores": scores}))
