"""Parsing a grid file into experiments. `grid.yaml` explains each key."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from edge_ser.errors import EdgeSerError
from edge_ser.support import yaml_file
from edge_ser_train.recipe import BUILT_IN_RECIPES, Recipe, load_recipe

BUILT_IN_GRID = Path(__file__).with_name("grid.yaml")
_HOPS_PER_WINDOW = 4

Protocol = Literal["random", "speaker"]
Count = Annotated[int, Meta(ge=1)]
Names = Annotated[tuple[str, ...], Meta(min_length=1)]
Changes = dict[str, Any]  # To a recipe, as in a recipe file.


@dataclass(frozen=True)
class Conditions:
    noises: Names
    snrs_db: Annotated[tuple[Annotated[int, Meta(ge=-100, le=100)], ...], Meta(min_length=1)]
    further_noises: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if any(len(set(values)) < len(values) for values in (self.kinds, self.snrs_db)):
            raise EdgeSerError("conditions: list each noise and each SNR once")

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.noises + self.further_noises


@dataclass(frozen=True)
class Corpus:
    emotions: Annotated[tuple[str, ...], Meta(min_length=2)]
    folds: Annotated[int, Meta(ge=2)]
    strong_only: bool = False
    speaker_folds: Annotated[int, Meta(ge=2)] | None = None

    def count_folds(self, protocol: Protocol) -> int:
        return self.speaker_folds if self.speaker_folds and protocol == "speaker" else self.folds


@dataclass(frozen=True)
class Pretraining:
    corpora: Names
    changes: Changes = field(default_factory=dict)


@dataclass(frozen=True)
class Search:
    trials: Count
    steps: Count
    choices: Annotated[dict[str, Names], Meta(min_length=1)]


@dataclass(frozen=True)
class Method:
    """What a variant does besides training its recipe and testing the result."""

    pretraining: Pretraining | None = None
    search: Search | None = None
    probes_attention: bool = False
    also_chosen_on_test: bool = False


@dataclass(frozen=True)
class _VariantConfig(Method):
    base: str = "paper"
    changes: Changes = field(default_factory=dict)
    window_ms: float | None = None
    speaker_steps: Count | None = None
    trains_on_normal_intensity: bool = False


@dataclass(frozen=True)
class Variant:
    name: str
    recipe: Recipe
    method: Method
    speaker_steps: int | None
    trains_on_normal_intensity: bool

    def change_window(self, window_ms: float) -> "Variant":
        """Return the variant at `window_ms`; `self` if equal, so that a sweep reuses its jobs."""
        if window_ms == self.recipe.front_end.window_ms:
            return self
        name = f"{self.name}@{window_ms:g}ms"
        return replace(
            self, name=name, recipe=apply_changes(self.recipe, _get_window_changes(window_ms), name)
        )


@dataclass(frozen=True)
class Part:
    variants: Names
    corpora: Names
    protocols: Annotated[tuple[Protocol, ...], Meta(min_length=1)] = ("random",)
    folds: Count | None = None
    windows_ms: tuple[float, ...] = ()


@dataclass(frozen=True)
class _GridFile:
    conditions: Conditions
    corpora: dict[str, dict[str, Any]]
    variants: dict[str, dict[str, Any]]
    parts: Annotated[dict[str, dict[str, Any]], Meta(min_length=1)]


@dataclass(frozen=True)
class Experiment:
    variant: Variant
    corpus: str
    protocol: Protocol
    fold: int  # From 1.

    @property
    def name(self) -> str:
        return f"{self.corpus}/{self.protocol}/{self.variant.name}/fold{self.fold}"

    @property
    def recipe(self) -> Recipe:
        """The variant's recipe, with this protocol's steps."""
        steps, recipe = self.variant.speaker_steps, self.variant.recipe
        if self.protocol == "speaker" and steps:
            return apply_changes(recipe, {"fitting": {"steps": steps}}, self.name)
        return recipe


@dataclass(frozen=True)
class Plan:
    conditions: Conditions
    corpora: dict[str, Corpus]
    parts: dict[str, list[Experiment]]

    def list_experiments(self, part_names: Iterable[str] = ()) -> list[Experiment]:
        """Return the distinct experiments of the named parts, or of all parts, in order."""
        selected = [
            _get_named(self.parts, name, "--only") for name in part_names
        ] or self.parts.values()
        return list(
            {experiment.name: experiment for part in selected for experiment in part}.values()
        )


def load_plan(path: Path) -> Plan:
    """Read and check a grid file. Raises `EdgeSerError`, which names the invalid key."""
    file = yaml_file.convert_to_dataclass(_GridFile, yaml_file.read_yaml(path), path)
    corpora = {
        name: yaml_file.convert_to_dataclass(Corpus, content, f"{path}: corpora.{name}")
        for name, content in file.corpora.items()
    }
    recipes = {name: load_recipe(name) for name in BUILT_IN_RECIPES}
    variants, parts = {}, {}
    for name, content in file.variants.items():
        source = f"{path}: variants.{name}"
        variants[name] = _build_variant(
            name, yaml_file.convert_to_dataclass(_VariantConfig, content, source), recipes, source
        )
        _validate_variant(variants[name], corpora, source)
        recipes[name] = variants[name].recipe
    for name, content in file.parts.items():
        source = f"{path}: parts.{name}"
        part = yaml_file.convert_to_dataclass(Part, content, source)
        parts[name] = _expand_part(part, variants, corpora, source)
    return Plan(file.conditions, corpora, parts)


def apply_changes(recipe: Recipe, changes: Changes, source: str) -> Recipe:
    """Return `recipe` with `changes`, as in a recipe file. `source` is for error messages."""
    content = msgspec.to_builtins(recipe)
    for key, value in changes.items():
        is_section = isinstance(value, dict) and isinstance(content.get(key), dict)
        content[key] = content[key] | value if is_section else value
    return yaml_file.convert_to_dataclass(Recipe, content, source)


def apply_choices(recipe: Recipe, choices: Mapping[str, Any], source: str) -> Recipe:
    """Return `recipe` with changes given by dotted keys, such as `network.width`."""
    for key, value in choices.items():
        section, _, setting = key.partition(".")
        recipe = apply_changes(recipe, {section: {setting: value} if setting else value}, source)
    return recipe


def _get_window_changes(window_ms: float) -> Changes:
    return {"front_end": {"window_ms": window_ms, "hop_ms": window_ms / _HOPS_PER_WINDOW}}


def _build_variant(
    name: str, config: _VariantConfig, recipes: dict[str, Recipe], source: str
) -> Variant:
    recipe = apply_changes(
        _get_named(recipes, config.base, f"{source}.base"), config.changes, source
    )
    if config.window_ms is not None:
        recipe = apply_changes(recipe, _get_window_changes(config.window_ms), source)
    method = Method(*(getattr(config, key.name) for key in dataclasses.fields(Method)))
    return Variant(name, recipe, method, config.speaker_steps, config.trains_on_normal_intensity)


def _validate_variant(variant: Variant, corpora: dict[str, Corpus], source: str) -> None:
    """Reject a variant that would fail during the run, or leak test clips into training."""
    recipe, method = variant.recipe, variant.method
    if not re.fullmatch(r"\w[\w+-]*", variant.name):
        raise EdgeSerError(f"{source}: the name becomes a path, so use letters, digits, + and -")
    if method.probes_attention and not (
        recipe.network.kind == "paper" and recipe.network.attention
    ):
        raise EdgeSerError(f"{source}: probes_attention needs the paper's network, with attention")
    if method.pretraining:
        apply_changes(recipe, method.pretraining.changes, f"{source}.pretraining")
        if overlap := corpora.keys() & method.pretraining.corpora:
            raise EdgeSerError(f"{source}: {min(overlap)} has test clips, so it can't pretrain")
    for key, values in method.search.choices.items() if method.search else ():
        for value in values:
            apply_choices(recipe, {key: value}, f"{source}.search")


def _expand_part(
    part: Part, variants: dict[str, Variant], corpora: dict[str, Corpus], source: str
) -> list[Experiment]:
    selected = [_get_named(variants, name, f"{source}.variants") for name in part.variants]
    if part.windows_ms:
        selected = [variant.change_window(ms) for variant in selected for ms in part.windows_ms]
    folds = {
        (name, protocol): _get_named(corpora, name, f"{source}.corpora").count_folds(protocol)
        for name in part.corpora
        for protocol in part.protocols
    }
    # Fold by fold, so that an interrupted run can still compare its variants.
    return [
        Experiment(variant, corpus, protocol, fold)
        for fold in range(1, min(max(folds.values()), part.folds or 2**31) + 1)
        for (corpus, protocol), count in folds.items()
        if fold <= count
        for variant in selected
    ]


def _get_named(known: Mapping[str, Any], name: str, source: str) -> Any:
    if name not in known:
        raise EdgeSerError(f"{source}: {name!r} is not one of {', '.join(known)}")
    return known[name]
