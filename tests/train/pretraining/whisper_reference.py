"""Whisper as the transformers library runs it, against which our encoder is checked."""

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ


def compute_reference_layers(repository, samples):
    """Return each encoder layer's output every 40 ms, less the position embeddings."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    extract = WhisperFeatureExtractor.from_pretrained(repository)
    mel = extract(samples, sampling_rate=SAMPLE_RATE_HZ, padding="longest", return_tensors="pt")
    step_count = mel.input_features.shape[-1] // 4 * 2
    encoder = WhisperModel.from_pretrained(repository, dtype=torch.float32).encoder.eval()
    # The library requires 30 s of input, unless the model has fewer positions.
    positions = encoder.embed_positions.weight[:step_count].detach()
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
    encoder.config.max_source_positions = step_count
    outputs = []
    for layer in encoder.layers:
        layer.register_forward_hook(lambda _, __, output: outputs.append(output[0] - positions))
    with torch.inference_mode():
        encoder(mel.input_features[..., : 2 * step_count])
    return [((x[0::2] + x[1::2]) / 2).numpy() for x in outputs]


def correlate_channels(actual, expected):
    """Return each channel's Pearson correlation over time."""
    actual, expected = ((x - x.mean(axis=0)) / x.std(axis=0) for x in (actual, expected))
    return np.mean(actual * expected, axis=0)
