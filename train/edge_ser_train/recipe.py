"""The settings of a training run. `recipes/edge.yaml` explains each key, and holds its default."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from edge_ser.data import ATTRIBUTES
from edge_ser.errors import EdgeSerError
from edge_ser.inference.frontend import FrontEnd
from edge_ser.support import yaml_file
from edge_ser_train.networks.kinds import KINDS, Kind, KindName
from edge_ser_train.networks.stem import LOG_MEL, Stem

BUILT_IN_RECIPES = {
    path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))
}
_MIN_BATCH_FOR_CONCORDANCE = 8

Fraction = Annotated[float, Meta(ge=0, le=1)]
ProperFraction = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
Size = Annotated[int, Meta(ge=1, le=4096)]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0.3, le=30)]


@dataclass(frozen=True)
class Architecture:
    kind: KindName
    attention: bool
    dropout: ProperFraction
    width: Annotated[int, Meta(ge=0, le=4096)]
    dilations: tuple[Size, ...]
    input_dropout: ProperFraction
    maps: Size
    kernel: Annotated[int, Meta(ge=1, le=6)]
    attention_penalty: Weight
    stem_from: str
    gate_share: Fraction


@dataclass(frozen=True)
class Split:
    by: Literal["speaker", "clip"]
    validation_share: Annotated[float, Meta(gt=0, lt=1)]
    test_speakers: dict[str, tuple[str, ...]]
    validation_speakers: dict[str, tuple[str, ...]]
    validation_noise: tuple[str, ...]
    unseen_corpora: tuple[str, ...]


@dataclass(frozen=True)
class Augmentation:
    paper_noise: bool
    noise_share: Fraction
    snr_db: tuple[float, float]
    noise_with_voices: tuple[str, ...]
    noise_like_voices: tuple[str, ...]
    no_speech_share: Annotated[float, Meta(ge=0, le=0.9)]
    room_share: Fraction
    rooms: Size
    microphone_share: Fraction
    pitch_change: Annotated[float, Meta(ge=0, le=0.3)]
    tempo_change: Annotated[float, Meta(ge=0, le=0.3)]
    mask_share: Fraction
    scramble_share: Fraction
    call_share: Fraction
    voice_change_share: Fraction
    mixup_share: Annotated[float, Meta(ge=0, le=0.5)]
    settling_share: Fraction
    background_talk_share: Fraction
    heavy_clipping_share: Fraction
    vocal_sounds: tuple[str, ...]


@dataclass(frozen=True)
class Attributes:
    weight: Weight
    alpha: Fraction
    beta: Fraction

    def __post_init__(self) -> None:
        if round(self.alpha + self.beta, 9) > 1:
            raise EdgeSerError(
                "attributes.alpha and attributes.beta must add up to at most 1, "
                f"not {self.alpha:g} + {self.beta:g}"
            )

    @property
    def loss_weights(self) -> dict[str, float]:
        """`weight` split into α, β and the rest. An attribute whose weight is 0 is left out."""
        fractions = self.alpha, self.beta, round(1 - self.alpha - self.beta, 9)
        weights = {name: self.weight * x for name, x in zip(ATTRIBUTES, fractions, strict=True)}
        return {name: weight for name, weight in weights.items() if weight > 0}


@dataclass(frozen=True)
class TrainingConfig:
    steps: Count
    batch_size: Size
    crop_s: tuple[Seconds, Seconds] | None
    optimizer: Literal["muon", "adamw", "adam"]
    learning_rate: Annotated[float, Meta(gt=0, le=1)]
    weight_decay: Weight
    label_smoothing: Fraction
    corpus_weights: dict[str, Weight]
    ordinary_speech_prior: Weight
    ordinary_speech_weight: Weight
    min_steps_per_validation: Count
    unvalidated_share: ProperFraction
    speech_weight: Weight
    false_alarm_weight: Weight
    distinct_batches: Count
    corpus_offsets: tuple[str, ...]
    invariance_weight: Weight
    neutral_share: Fraction
    rehearsal_share: Annotated[float, Meta(ge=0, le=0.9)]
    parent_share: Annotated[float, Meta(ge=0, le=0.9)]

    def __post_init__(self) -> None:
        if self.crop_s is None and self.batch_size > 1:
            raise EdgeSerError(
                f"with crop_s null, fitting.batch_size must be 1, not {self.batch_size}"
            )
        if self.crop_s and self.crop_s[0] > self.crop_s[1]:
            raise EdgeSerError(f"fitting.crop_s must be [shortest, longest], not {[*self.crop_s]}")


@dataclass(frozen=True)
class Recipe:
    seed: Annotated[int, Meta(ge=0, lt=2**31)]
    emotions: tuple[str, ...]
    front_end: FrontEnd
    network: Architecture
    split: Split
    augmentation: Augmentation
    fitting: TrainingConfig
    attributes: Attributes

    def __post_init__(self) -> None:
        kind, network = self.kind, f"the {self.network.kind} network"
        if kind.has_vad and self.front_end.layout == "comb2":
            raise EdgeSerError(f"{network} needs the front_end.layout comb1, not comb2")
        if not kind.has_vad and self.augmentation.no_speech_share:
            raise EdgeSerError(f"{network} has no speech output, so no_speech_share must be 0")
        if kind.reads_stem and self.front_end != LOG_MEL:
            raise EdgeSerError(f"{network} needs the front_end of the recipe `full`")
        if not (kind.reads_stem or self.network.width):
            raise EdgeSerError(f"{network} needs a network.width above 0")
        if (row_count := self.front_end.row_count) < kind.min_rows:
            raise EdgeSerError(f"{network} needs {kind.min_rows} bands or more, not {row_count}")
        if self.attributes.weight and self.fitting.batch_size < _MIN_BATCH_FOR_CONCORDANCE:
            raise EdgeSerError(
                "attributes are compared within each batch, so fitting.batch_size must be "
                f"{_MIN_BATCH_FOR_CONCORDANCE} or more, not {self.fitting.batch_size}"
            )

    @property
    def kind(self) -> Kind:
        return KINDS[self.network.kind]

    @property
    def stem(self) -> Stem | None:
        """The frozen stem, if the network is a head on one."""
        return Stem(self.network.stem_from) if self.kind.reads_stem else None

    @property
    def min_frames(self) -> int:
        """The shortest input that the network takes."""
        return -(-self.kind.min_columns // self.front_end.get_feature_shape(1)[0])

    def get_input_shape(self, frame_count: int) -> tuple[int, int, int]:
        """Return the shape of the network's input for `frame_count` frames of the front end."""
        if stem := self.stem:
            return frame_count // self.kind.stride_frames, 1, stem.width
        return self.front_end.get_feature_shape(frame_count)


def load_recipe(name_or_path: str | Path) -> Recipe:
    """Load a built-in recipe, or a YAML file of changes to its `base`, by default `edge`.

    Raises:
        EdgeSerError: The file is missing or invalid.
    """
    path = BUILT_IN_RECIPES.get(str(name_or_path), Path(name_or_path))
    if not path.exists():
        names = ", ".join(BUILT_IN_RECIPES)
        raise EdgeSerError(f"{path}: no such recipe; give a YAML file or {names}")
    content: dict[str, Any] = {}
    for changes in _iter_layers(path, visited=set()):
        test_speakers = content.get("split", {}).get("test_speakers", {})
        _merge_changes(content, changes)
        _add_test_speakers(test_speakers, content["split"])
    return yaml_file.convert_to_dataclass(Recipe, content, path)


def load_saved_recipe(path: Path) -> Recipe:
    """Load the recipe of a run directory of any release.

    A key that was added since has its default, and one that was removed is ignored. Neither
    changes the network.
    """
    content, saved = yaml_file.read_yaml(BUILT_IN_RECIPES["edge"]), yaml_file.read_yaml(path)
    for key, value in saved.items():
        if isinstance(value, dict) and key in content:
            content[key] |= {name: value[name] for name in value.keys() & content[key]}
        elif key in content:
            content[key] = value
    return yaml_file.convert_to_dataclass(Recipe, content, path)


def _merge_changes(content: dict[str, Any], changes: dict[str, Any]) -> None:
    """Update each section of `content`. An empty value changes nothing."""
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(content.get(key), dict):
            content[key] |= {name: setting for name, setting in value.items() if setting != ""}
        elif value != "":
            content[key] = value


def _iter_layers(path: Path, visited: set[Path]) -> Iterator[dict[str, Any]]:
    """Yield the content of a file's bases, each once, and then its own."""
    visited.add(path)
    changes = yaml_file.read_yaml(path)
    bases = changes.pop("base", "edge")
    for base in map(str, bases if isinstance(bases, list) and bases else [bases]):
        if base not in BUILT_IN_RECIPES:
            names = ", ".join(BUILT_IN_RECIPES)
            raise EdgeSerError(f"{path}: base must be one of {names}, not {base!r}")
        if BUILT_IN_RECIPES[base] not in visited:
            yield from _iter_layers(BUILT_IN_RECIPES[base], visited)
    yield changes


def _add_test_speakers(base_speakers: dict[str, list[str]], split: Any) -> None:
    """Add the base's test speakers to those of `split`, unless that has an empty mapping."""
    named = split.get("test_speakers") if isinstance(split, dict) else None
    if named and isinstance(named, dict) and named is not base_speakers:
        for corpus, speakers in base_speakers.items():
            if isinstance(added := named.get(corpus, []), list):
                named[corpus] = [*speakers, *(name for name in added if name not in speakers)]
