"""A run directory: what training writes for `convert`, for resuming, and for the user."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Metadata
from edge_ser.support.atomic_write import write_atomically
from edge_ser_train.networks.stem import Stem
from edge_ser_train.recipe import Recipe, load_saved_recipe

FORMAT_VERSION = 4

CurvePoint = dict[str, float]  # A step, with its loss, score and validation metrics.


@dataclass(frozen=True)
class Comparison:
    """The metrics by which a fine-tuned model is compared with its parent."""

    score: float
    clips: int  # The number of validation clips behind the score.
    neutral_share: float | None = None  # In percent of the bundled ordinary speech.


@dataclass(frozen=True)
class Summary:
    """The best checkpoint so far."""

    format_version: int
    step: int
    score: float
    accuracies: dict[str, float]
    metadata: Metadata
    concordances: dict[str, float] = field(default_factory=dict)
    before_and_after: tuple[Comparison, Comparison] | None = None  # Of fine-tuning.


class Run:
    """The files of a run directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.recipe_path = directory / "recipe.yaml"
        self.split_path = directory / "split.json"
        self.summary_path = directory / "summary.json"
        self.weights_path = directory / "weights.npz"
        self.checkpoint_path = directory / "checkpoint.npz"
        self.validation_path = directory / "validation.npz"
        self.vad_validation_path = directory / "gate-validation.npz"  # The rows for the FCNN.
        self.curves_path = directory / "curves.json"

    def claim(self, recipe: Recipe, inputs: Any) -> None:
        """Create the directory for `recipe` and the JSON-like `inputs`, or resume it.

        Raises:
            EdgeSerError: It holds other files, or another run.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        if any(self.directory.iterdir()) and not self._matches(recipe, inputs):
            raise EdgeSerError(
                f"{self.directory}: holds other files, or a run with another recipe, steps or "
                "data, or of another release; choose a new --out"
            )
        write_atomically(self.recipe_path, msgspec.yaml.encode(recipe))
        save_json(self.split_path, inputs)

    def load_recipe(self) -> Recipe:
        return load_saved_recipe(self.recipe_path)

    def load_summary(self) -> Summary:
        """Raises `EdgeSerError` if there is no trained model, or one of a newer format."""
        try:
            content = msgspec.json.decode(self.summary_path.read_bytes())
            if (version := content["format_version"]) > FORMAT_VERSION:
                raise EdgeSerError(
                    f"{self.directory}: run format {version} is newer than this edge-ser reads "
                    f"({FORMAT_VERSION}); upgrade edge-ser"
                )
            return msgspec.convert(content, Summary)
        except (OSError, KeyError, TypeError, msgspec.DecodeError):
            raise EdgeSerError(
                f"{self.directory}: holds no trained model; give the --out of `edge-ser train`"
            ) from None

    def load_stem_id(self) -> str | None:
        """Return the id of the stem that the run was trained on, if any."""
        if not self.split_path.exists():
            return None
        stem_id: str | None = msgspec.json.decode(self.split_path.read_bytes()).get("stem")
        return stem_id

    def check_stem(self, stem: Stem, option: str) -> None:
        """Raise `EdgeSerError` if the run has another stem. `option` selects the stem."""
        if (stem_id := self.load_stem_id()) not in (None, stem.id):
            raise EdgeSerError(
                f"{self.directory}: was trained on the stem {stem_id}, but {stem.path.name} has "
                f"another stem, {stem.id}. With {option}, give a model that has the run's stem, "
                "such as `full.tflite` of the release that trained it, or an earlier conversion"
            )

    def _matches(self, recipe: Recipe, inputs: Any) -> bool:
        try:
            saved_recipe = msgspec.yaml.decode(self.recipe_path.read_bytes())
            return saved_recipe == _to_json_types(recipe) and (
                not self.split_path.exists()
                or msgspec.json.decode(self.split_path.read_bytes()) == _to_json_types(inputs)
            )
        except (OSError, msgspec.DecodeError):
            return False


SHIPPED_RUNS = {kind: Run(Path(__file__).with_name("shipped") / kind) for kind in ("edge", "full")}


def save_arrays(path: Path, arrays: dict[str, Any], sync: bool = True) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_atomically(path, buffer.getvalue(), sync)


def save_json(path: Path, content: Any) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(content)))


def _to_json_types(content: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(content))
