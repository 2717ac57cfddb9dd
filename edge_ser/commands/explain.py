"""`edge-ser explain`: plot a recording's features, attention and scores over time."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.commands import add_model_option
from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Metadata, Scale
from edge_ser.inference.model import Model
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.pooling import pool, softmax
from edge_ser.inference.recording import split_recording
from edge_ser.recognizer import Recognizer
from edge_ser.support.text import escape_unprintable

MAX_LENGTH_S = 120
_SMOOTHING_S = 1.0
_TITLES = {"magnitude": "Magnitude", "mgd": "Modified group delay", "phase": "Phase"}


class _Curves(NamedTuple):
    title: str
    names: tuple[str, ...]
    values: np.ndarray  # (frames, names)
    limits: tuple[float | None, float | None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=f"at most {MAX_LENGTH_S} s")
    add_model_option(parser)
    parser.add_argument("--out", type=Path, help="default: NAME.explain.png, in this directory")


def run(arguments: argparse.Namespace) -> int:
    from edge_ser.evaluation import plots

    output_path = arguments.out or Path(f"{arguments.file.stem}.explain.png")
    if output_path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise EdgeSerError(f"{output_path}: --out must end in .png, .svg or .pdf")
    recognizer = Recognizer(arguments.model)
    model, front_end = recognizer.model, recognizer.model.front_end
    if not model.has_vad:
        raise EdgeSerError(f"{model.path}: has no per-frame outputs; use an `edge` model")
    samples = _read_limited(arguments.file)
    pieces = list(split_recording(front_end, [samples]))
    features = np.concatenate([front_end.normalise(spectra) for spectra, _ in pieces])
    frames = FrameOutputs.concatenate(_infer_piece(model, *part) for part in pieces)
    weights = frames.weights
    times_s = np.arange(len(features)) * front_end.hop_s

    window = np.hanning(min(len(features), round(_SMOOTHING_S / front_end.hop_s)))
    curves = _compute_curves(model.metadata, frames, window)

    figure = plots.create_figure(10, 6 + 2 * len(curves))
    panels = figure.subplots(len(front_end.pictures) + 1 + len(curves), sharex=True)
    *picture_axes, attention_axes = panels[: -len(curves)]
    extent = 0, len(features) * front_end.hop_s, 0, front_end.row_count
    for axes, name, picture in zip(picture_axes, front_end.pictures, features.T, strict=True):
        axes.imshow(picture, origin="lower", aspect="auto", extent=extent, cmap="magma")
        axes.set(title=_TITLES[name], ylabel="band")
    attention_axes.fill_between(
        times_s,
        weights / weights.max(initial=0.05),
        alpha=0.5,
        label="weight in the result",
    )
    attention_axes.plot(times_s, frames.speech, "k--", label="probability of speech")
    attention_axes.set(title="Attention", ylim=(0, 1.05))

    for axes, (title, names, values, limits) in zip(panels[-len(curves) :], curves, strict=True):
        values[frames.speech < 0.5] = np.nan
        axes.plot(times_s, values, label=list(names))
        axes.set(title=f"{title}, over a second around each moment", ylim=limits)
    panels[-1].set(xlabel="time (s)")
    for axes in panels[len(picture_axes) :]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")

    prediction = recognizer.predict(samples, SAMPLE_RATE_HZ)
    file_name = escape_unprintable(arguments.file.name)
    figure.suptitle(f"{file_name}: {prediction.label} ({prediction.confidence:.2f})")
    figure.savefig(output_path)
    print(escape_unprintable(output_path))
    return 0


def _infer_piece(model: Model, spectra: Floats, samples: Floats) -> FrameOutputs:
    """Return the plotted outputs, with defaults for those that a model omits without speech."""
    frames, metadata = model.infer(spectra), model.metadata
    # A head pools over its input, so run it on one second at a time.
    hop_samples = model.front_end.hop_samples
    step = round(_SMOOTHING_S / model.front_end.hop_s) if model.stages else len(spectra)
    pieces = []
    for start in range(0, len(spectra), step):
        part = model.refine(frames[start : start + step], samples[start * hop_samples :])
        count, tensors = len(part), part.to_tensors()
        defaults = {
            "attention": np.ones(count, np.float32),
            "logits": np.zeros((count, len(metadata.labels)), np.float32),
            "attributes": np.zeros((count, len(metadata.attributes)), np.float32),
        }
        fields = {name: tensors.get(name, default) for name, default in defaults.items()}
        pieces.append(FrameOutputs(part.speech, **fields))
    return FrameOutputs.concatenate(pieces)


def _compute_curves(metadata: Metadata, frames: FrameOutputs, window: np.ndarray) -> list[_Curves]:
    """Return the scores and attributes that the model has, pooled over a sliding `window`."""

    def slide_window(values: Floats) -> np.ndarray:
        margins = [(len(window) // 2, (len(window) - 1) // 2), *[(0, 0)] * (values.ndim - 1)]
        return sliding_window_view(np.pad(values, margins), len(window), axis=0)

    weights = slide_window(frames.weights) * window
    logits, attributes = (
        pool(slide_window(frames.to_tensors()[name]).swapaxes(1, 2), weights)
        for name in ("logits", "attributes")
    )
    curves = []
    if metadata.labels:
        scores = softmax(logits / metadata.decision.temperature)
        curves.append(_Curves("Scores", metadata.labels, scores, (0, 1)))
        if metadata.emotion_coordinates:
            attributes = scores @ np.array(metadata.emotion_coordinates)
    if metadata.attributes:
        scales = metadata.attribute_scales
        ratings = np.array([list(map(Scale.to_rating, scales, row)) for row in attributes])
        is_derived = metadata.attributes_are_derived or metadata.emotion_coordinates
        title = "Derived attributes" if is_derived else "Attributes"
        curves.append(_Curves(title, metadata.attributes, ratings, (None, None)))
    return curves


def _read_limited(path: Path) -> Floats:
    samples = np.empty(0, np.float32)
    for block in audio.iter_file_blocks(path):
        samples = np.concatenate([samples, block])
        if len(samples) > MAX_LENGTH_S * SAMPLE_RATE_HZ:
            raise EdgeSerError(f"{path}: longer than {MAX_LENGTH_S} s; use `predict --segments`")
    return np.pad(samples, (0, max(0, SAMPLE_RATE_HZ // 2 - len(samples))))
