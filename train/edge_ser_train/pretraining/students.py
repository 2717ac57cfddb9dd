"""The two students: the stem, and the attention FCNN."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_ser_train.pretraining.device import enable_autocast
from edge_ser_train.pretraining.features import compute_log_mel, compute_magnitude_mgd
from edge_ser_train.pretraining.whisper import WhisperEncoder

STEM_LAYER_COUNT = 2
_FCNN_WIDTH = 128
_FCNN_DILATIONS = 1, 2, 4, 8, 1, 3, 9, 2


class StemEncoder(nn.Module):
    """Whisper's first layers, the last of them at half the rate, and a layer norm."""

    has_attention = False  # The product pools it evenly over the main talker's speech.
    compute_features = staticmethod(compute_log_mel)

    def __init__(self, whisper_weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.whisper = WhisperEncoder(whisper_weights, [STEM_LAYER_COUNT], halve_last_layer=True)
        self.width = self.whisper.output_width
        self.norm = nn.LayerNorm(self.width)

    def forward(self, log_mel: Tensor) -> Tensor:
        return self.norm(self.whisper(log_mel))


class FcnnEncoder(nn.Module):
    """The layers of the recipe `edge`, under the same names, each with batch normalisation."""

    has_attention = True
    compute_features = staticmethod(compute_magnitude_mgd)
    width = 2 * _FCNN_WIDTH

    def __init__(self) -> None:
        super().__init__()
        convolutions = {
            "patches": nn.Conv2d(2, 32, (4, 8), (2, 4), (1, 2), bias=False),
            "shapes": nn.Conv2d(32, 40, 3, (1, 2), 1, bias=False),
            "projection": nn.Conv2d(40, _FCNN_WIDTH, (1, 8), bias=False),
            **{
                f"block{index}": nn.Conv2d(
                    _FCNN_WIDTH, _FCNN_WIDTH, (3, 1), 1, (dilation, 0), (dilation, 1), bias=False
                )
                for index, dilation in enumerate(_FCNN_DILATIONS)
            },
            "embedding": nn.Conv2d(_FCNN_WIDTH, self.width, 1, bias=False),
        }
        self.layers = nn.ModuleDict()
        for name, convolution in convolutions.items():
            self.layers[name] = nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels))
            if name.startswith("block"):
                nn.init.constant_(self.layers[name][1].weight, 0.3)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        x = features.contiguous(memory_format=torch.channels_last)
        for name, layer in self.layers.items():
            y = layer(x) if name == "projection" else layer(x).relu()
            x = x + y if name.startswith("block") else y
        return x[..., 0].mT


class StudentOutputs(NamedTuple):
    logits: Tensor  # These three are like `TeacherTargets`; the first two are pooled.
    clip_components: Tensor
    step_components: Tensor
    activity: Tensor  # `(batch, steps, 2)`: the logits of speech, and of any human voice.


class Student(nn.Module):
    """An encoder with linear heads.

    Args:
        encoder: Gives `(batch, steps, encoder.width)`.
        target_sizes: The number of columns of each of `TeacherTargets`.
    """

    def __init__(self, encoder: StemEncoder | FcnnEncoder, target_sizes: list[int]) -> None:
        super().__init__()
        self.encoder = encoder
        heads = (nn.Linear(encoder.width, size) for size in (*target_sizes, 2))
        self.logits, self.clip_components, self.step_components, self.activity = heads
        self.attention = nn.Linear(encoder.width, 1) if encoder.has_attention else None

    def forward(self, samples: Tensor, pooling_mask: Tensor) -> StudentOutputs:
        """Run on `(batch, samples)`. Without attention, pool over `(batch, steps)` of the mask."""
        features = self.encoder.compute_features(samples)
        with enable_autocast():
            steps = self.encoder(features)
            activity, weights = self.activity(steps).float(), pooling_mask[..., None]
            if self.attention:
                speech = activity[..., :1].sigmoid().detach()
                weights = self.attention(steps).float().sigmoid() * speech
            weights = weights + 1e-6
            pooled = ((weights / weights.sum(1, keepdim=True)).mT @ steps)[:, 0].float()
            step_components = self.step_components(steps).float()
        pooled = functional.dropout(pooled, 0.1, self.training)
        return StudentOutputs(
            self.logits(pooled), self.clip_components(pooled), step_components, activity
        )

    def export_weights(self) -> dict[str, Tensor]:
        """Return the weights that the product uses, with batch normalisation folded in."""
        weights = {
            name.removeprefix("encoder.").removeprefix("whisper."): values
            for name, values in self.state_dict().items()
            if not name.startswith(("clip_components", "step_components", "encoder.layers"))
        }
        for name, (convolution, norm) in getattr(self.encoder, "layers", {}).items():
            weights[f"{name}.weight"], weights[f"{name}.bias"] = nn.utils.fuse_conv_bn_weights(
                convolution.weight, None, norm.running_mean, norm.running_var, norm.eps,
                norm.weight, norm.bias,
            )  # fmt: skip
        return {name: values.detach().cpu().contiguous() for name, values in weights.items()}
