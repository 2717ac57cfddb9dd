"""Trains the voice head to name the speaker of each crop, with an additive cosine margin."""

import io
import logging
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_ser.support.atomic_write import write_atomically
from edge_ser_train.voice.crops import SPEEDS, VoiceCrops
from edge_ser_train.voice.network import EMBEDDING_SIZE, VoiceNetwork
from edge_ser_train.voice.variation import perturb_crops

SHARDS = 52
STEPS = 22_000
_BATCH_CROPS = 128
_LEARNING_RATE = 7e-3
_WEIGHT_DECAY = 0.1
_MARGIN, _SCALE = 0.2, 24.0
_WARM_UP_FRACTION, _MARGIN_RISE_FRACTION, _DECAY_FRACTION = 0.01, 0.2, 0.6  # Of the steps.
_CHECKPOINT_STEPS = 250

log = logging.getLogger(__name__)


def train_voice_network(
    crops: VoiceCrops,
    directory: Path,
    steps: int = STEPS,
    shards: int = SHARDS,
) -> VoiceNetwork:
    """Train from step 0, or from the checkpoint in `directory`, which also caches the crops."""
    torch.manual_seed(0)
    network = VoiceNetwork()
    centres = torch.nn.Parameter(
        0.05 * torch.randn(len(crops.speakers) * len(SPEEDS), EMBEDDING_SIZE)
    )
    optimizers = _build_optimizers(network, centres)
    stateful = network, *optimizers
    checkpoint, first_step = directory / "checkpoint.pt", 0
    if checkpoint.exists():
        first_step, centres.data, states = torch.load(checkpoint)
        for part, state in zip(stateful, states, strict=True):
            part.load_state_dict(state)

    drawn = (crops.load_shard(directory, index) for index in range(shards))
    features, identities = map(np.concatenate, zip(*drawn, strict=True))
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    for step in range(first_step, steps):
        rng, progress = np.random.default_rng(step), (step + 0.5) / steps
        rows = rng.integers(len(features), size=_BATCH_CROPS)
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            embeddings = network(torch.from_numpy(perturb_crops(features[rows], rng)).to(dtype))
            cosines = functional.normalize(embeddings) @ functional.normalize(centres).T
        margin = _MARGIN * min(1, progress / _MARGIN_RISE_FRACTION)
        loss = _compute_margin_loss(cosines.float(), torch.from_numpy(identities[rows]), margin)
        loss.backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(
                progress / _WARM_UP_FRACTION, 1, (1 - progress) / _DECAY_FRACTION
            )
            optimizer.step()
            optimizer.zero_grad()
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            log.info("step %d of %d: loss %.2f", step + 1, steps, loss.item())
            saved = step + 1, centres.data, [part.state_dict() for part in stateful]
            torch.save(saved, file := io.BytesIO())
            write_atomically(checkpoint, file.getvalue(), sync=False)
    return network.eval()


def _build_optimizers(network: VoiceNetwork, centres: Tensor) -> tuple[torch.optim.Optimizer, ...]:
    """Return Muon for the hidden layers' kernels, and AdamW for the rest."""
    hidden = list(network.kernels)[1:]
    rest = [p for p in network.parameters() if all(p is not kernel for kernel in hidden)]
    return (
        torch.optim.Muon(hidden, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(
            [*rest, centres], betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True
        ),
    )


def _compute_margin_loss(cosines: Tensor, identities: Tensor, margin: float) -> Tensor:
    """Return the cross-entropy, with the cosine to the true identity lowered by `margin`."""
    cosines[torch.arange(len(identities)), identities] -= margin
    return functional.cross_entropy(_SCALE * cosines, identities)
