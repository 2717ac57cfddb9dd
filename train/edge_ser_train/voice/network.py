"""The voice head in PyTorch: convolutions over the log-mel, and an attention-weighted mean."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edge_ser.audio import Floats


class Layer(NamedTuple):
    """A convolution. One that keeps the shape of its input is residual."""

    frames: int
    bands: int
    channels: int
    stride: int = 1  # In both directions.
    dilation: int = 1  # In time.

    def get_padding(self, input_bands: int) -> tuple[int, int]:
        """Return the padding in time and in frequency. A kernel over all bands has none."""
        frames = (self.dilation * (self.frames - 1) + 1 - self.stride) // 2
        return frames, 0 if self.bands == input_bands else (self.bands - self.stride) // 2


EMBEDDING_SIZE = 128
# The first four slide along frequency, and so find the same pattern at any pitch.
LAYERS = (
    Layer(4, 6, 16, stride=2),
    Layer(4, 4, 32, stride=2),
    Layer(3, 3, 32),
    Layer(3, 3, 32),
    Layer(1, 20, 192),
    Layer(3, 1, 192, dilation=2),
    Layer(3, 1, 192, dilation=3),
    Layer(1, 1, 512),
)
INPUT_CENTRE, INPUT_GAIN = 0.2, 3.0


class VoiceNetwork(nn.Module):
    """From `(crops, frames, bands)` of log-mel to an embedding for each crop."""

    def __init__(self) -> None:
        super().__init__()
        self.kernels, self.norms = nn.ParameterList(), nn.ModuleList()
        channels = 1
        for layer in LAYERS:  # Each kernel is kept as a matrix, which is what Muon updates.
            inputs = layer.frames * layer.bands * channels
            self.kernels.append(nn.Linear(inputs, layer.channels, bias=False).weight)
            self.norms.append(nn.BatchNorm1d(layer.channels))
            channels = layer.channels
        self.attention = nn.Linear(channels, 1)
        self.projection = nn.Linear(channels, EMBEDDING_SIZE, bias=False)
        self.embedding_norm = nn.BatchNorm1d(EMBEDDING_SIZE, affine=False)

    def forward(self, features: Tensor) -> Tensor:
        x = (features[..., None] - INPUT_CENTRE) * INPUT_GAIN
        for layer, kernel, norm in zip(LAYERS, self.kernels, self.norms, strict=True):
            y = _convolve(x, layer, kernel)
            y = norm(y.flatten(0, 2)).relu().view_as(y)
            x = x + y if x.shape == y.shape else y
        steps = x.flatten(2)
        weights = self.attention(steps).sigmoid()
        pooled = (weights.mT @ steps)[:, 0] / weights.sum(1)
        return self.embedding_norm(self.projection(pooled).float())

    def export_weights(self) -> dict[str, Floats]:
        """Return each layer's `(inputs, outputs)` matrix and bias, with batch norm folded in."""
        weights = {"attention": self.attention.weight.T, "attention_bias": self.attention.bias}
        for index, (kernel, norm) in enumerate(zip(self.kernels, self.norms, strict=True)):
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            weights[f"layer{index}"] = kernel.T * gain
            weights[f"layer{index}_bias"] = norm.bias - norm.running_mean * gain
        gain = (self.embedding_norm.running_var + self.embedding_norm.eps).rsqrt()
        weights["projection"] = self.projection.weight.T * gain
        weights["projection_bias"] = -self.embedding_norm.running_mean * gain
        return {name: np.array(values.detach().numpy()) for name, values in weights.items()}


def _convolve(x: Tensor, layer: Layer, kernel: Tensor) -> Tensor:
    """Both the input and the result are `(crops, frames, bands, channels)`."""
    _, frames, bands, _ = x.shape
    padding = layer.get_padding(bands)
    if layer.bands == bands:  # As one product, it trains twice as fast.
        padded = nn.functional.pad(x.flatten(2), (0, 0, padding[0], padding[0]))
        taps = [padded[:, tap * layer.dilation :][:, :frames] for tap in range(layer.frames)]
        return nn.functional.linear(torch.cat(taps, dim=2), kernel)[:, :, None]
    kernel = kernel.view(layer.channels, layer.frames, layer.bands, -1)
    x, kernel = x.permute(0, 3, 1, 2), kernel.permute(0, 3, 1, 2)
    y = nn.functional.conv2d(x, kernel, None, layer.stride, padding, (layer.dilation, 1))
    return y.permute(0, 2, 3, 1).contiguous()
