"""The study's configuration. A YAML file may override any of its keys."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=10_000_000)]
Coverage = Annotated[float, Meta(gt=0, lt=1)]

SELECTION_SNR_DB = 10
LONGER_FACTOR = 4  # The step multiplier of the convergence check.
TEST_SNRS_DB = (10, 5, 0)
CLEAN = "clean"
EMOTION = "emotion"  # The target for bands, since the shipped model predicts it.
# The paper's α and β in the loss of the models for each attribute.
TARGET_WEIGHTS = {"arousal": (0.7, 0.3), "valence": (0.1, 0.8), "dominance": (0.0, 0.2)}


def format_condition(snr_db: int | None) -> str:
    """Return "clean" for None, or a name such as "10dB"."""
    return CLEAN if snr_db is None else f"{snr_db}dB"


NOISY = format_condition(SELECTION_SNR_DB)
TEST_CONDITIONS = tuple(map(format_condition, (None, *TEST_SNRS_DB)))


@dataclass(frozen=True)
class SmallModel:
    """The size and training of every probe, point of a curve and final model."""

    steps: Count = 700
    batch_size: Annotated[int, Meta(ge=8, le=4096)] = 32
    width: Annotated[int, Meta(ge=1, le=1024)] = 32
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.01


@dataclass(frozen=True)
class Plan:
    """How many models the study trains, and for how long."""

    model: SmallModel = field(default_factory=SmallModel)
    max_clips: Count = 8000  # For each of training, development and test; they are held in memory.
    coverages: Annotated[tuple[Coverage, ...], Meta(min_length=1)] = tuple(
        tenths / 10 for tenths in range(1, 10)
    )
    seeds: Count = 5  # Of the final models.
    trial_steps: Count = 500  # Of the `edge` network, on each selection of bands.
    trial_seeds: Count = 2
