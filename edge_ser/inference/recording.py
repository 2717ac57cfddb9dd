"""Inference on a whole recording of any length, in constant memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.frame_buffer import FrameBuffer, find_quietest_frame
from edge_ser.inference.frontend import FrontEnd
from edge_ser.inference.model import Model
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.postprocessor import Postprocessor
from edge_ser.inference.prediction import Prediction, PredictionAccumulator


def split_recording(
    front_end: FrontEnd, blocks: Iterable[Floats], max_piece_s: float = 12
) -> Iterator[tuple[Floats, Floats]]:
    """Split 16 kHz mono blocks at their quietest frames, into pieces of at most `max_piece_s`.

    Yields:
        Each piece's spectra, shaped `(frames, planes, bands)`, and the samples that they cover.
    """
    buffer, max_frames = FrameBuffer(front_end), round(max_piece_s / front_end.hop_s)
    for block in blocks:
        buffer.append(block)
        while len(buffer) > max_frames:
            end = find_quietest_frame(buffer.spectra, max_frames // 3, max_frames * 5 // 6)
            yield buffer.spectra[:end], buffer.get_samples(slice(end))
            buffer.drop(end)
    yield buffer.spectra, buffer.get_samples(slice(None))


def infer_recording(
    model: Model, blocks: Iterable[Floats], with_voice: bool = False, with_embedding: bool = False
) -> Iterator[FrameOutputs]:
    """Yield `Model.refine`'s outputs for each piece of 16 kHz mono blocks but digital silence."""
    for spectra, samples in split_recording(model.front_end, blocks):
        if np.count_nonzero(spectra[:1]) or spectra.any():  # The first frame usually suffices.
            yield model.refine(model.infer(spectra), samples, with_voice, with_embedding)


def classify_recording(
    postprocessor: Postprocessor,
    blocks: Iterable[Floats],
    speaker: str | None = None,
    with_embedding: bool = False,
) -> tuple[Prediction, Floats | None]:
    """Predict the emotion of a recording whose speaker is known, without running the voice head.

    Args:
        postprocessor: It gives the model and the calibrations.
        blocks: 16 kHz mono samples.
        speaker: The prediction's `speaker`. If they are enrolled, their calibration applies.
        with_embedding: Whether to pool the stem layer that the emotion head reads.

    Returns:
        The prediction, and that layer's weighted mean: None without a stem or without speech.
    """
    accumulator = PredictionAccumulator(postprocessor.model.metadata)
    for outputs in infer_recording(postprocessor.model, blocks, with_embedding=with_embedding):
        accumulator.add(outputs)
    return accumulator.decide(postprocessor.get_offsets(speaker), speaker), accumulator.embedding
