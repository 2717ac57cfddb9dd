"""The first layers of a Whisper encoder, on audio that is not padded to 30 s."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEAD_WIDTH = 64
_MAX_POSITIONS = 1500


def download_encoder_weights(repository: str) -> dict[str, Tensor]:
    """Return the encoder's weights of a Whisper model on the Hugging Face hub."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    prefix = "model.encoder."
    with safe_open(hf_hub_download(repository, "model.safetensors"), "pt") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn = nn.ModuleDict(
            {f"{x}_proj": nn.Linear(width, width, bias=x != "k") for x in ("q", "k", "v", "out")}
        )
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        normalised = self.self_attn_layer_norm(x)
        projections = (self.self_attn[f"{name}_proj"](normalised) for name in "qkv")
        heads = (y.unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2) for y in projections)
        attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = x + self.self_attn["out_proj"](attended)
        return x + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x))))


class WhisperEncoder(nn.Module):
    """An encoder with copies of `weights`.

    Args:
        weights: By Whisper's own names. Later layers are ignored.
        output_layers: The layers whose outputs are returned, counted from 1.
        halve_last_layer: Whether the last layer runs every 40 ms, instead of every 20.
    """

    def __init__(
        self,
        weights: dict[str, Tensor],
        output_layers: Sequence[int],
        halve_last_layer: bool = False,
    ) -> None:
        super().__init__()
        width, self.band_count, _ = weights["conv1.weight"].shape
        self.output_width = width * len(output_layers)
        self._output_layers, self._halve_last_layer = output_layers, halve_last_layer
        with torch.device("meta"):
            self.conv1 = nn.Conv1d(self.band_count, width, 3)
            self.conv2 = nn.Conv1d(width, width, 3, 2)
            self.layers = nn.ModuleList(TransformerBlock(width) for _ in range(max(output_layers)))
        copies = {name: weights[name].float().clone() for name in self.state_dict()}
        self.load_state_dict(copies, assign=True)
        angles = torch.arange(_MAX_POSITIONS)[:, None] * torch.logspace(0, -4, width // 2)
        positions = torch.cat([angles.sin(), angles.cos()], 1)[None]
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, log_mel: Tensor) -> Tensor:
        """Return `(batch, frames / 4, output_width)`, less the position embeddings."""
        x = _convolve(_convolve(log_mel, self.conv1), self.conv2)
        positions, outputs = self.positions[:, : x.shape[1]], []
        x = x + positions
        for number, layer in enumerate(self.layers, 1):
            is_halved = self._halve_last_layer and number == len(self.layers)
            if is_halved:
                x, positions = _halve_rate(x), _halve_rate(positions)
            x = layer(x)
            if number in self._output_layers:
                outputs.append(x - positions if is_halved else _halve_rate(x - positions))
        return torch.cat(outputs, 2)


def _halve_rate(x: Tensor) -> Tensor:
    return x.unflatten(1, (-1, 2)).mean(2)


def _convolve(x: Tensor, layer: nn.Conv1d) -> Tensor:
    """Apply `layer` and GELU as a matrix product, which needs no plan for each length."""
    taps = functional.pad(x, (0, 0, 1, 1)).unfold(1, 3, layer.stride[0]).flatten(2)
    return functional.gelu(functional.linear(taps, layer.weight.flatten(1), layer.bias))
