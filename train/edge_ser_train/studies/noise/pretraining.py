"""Pretraining on other corpora. The weights are a job's result, so all machines share them."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser.support.atomic_write import write_atomically
from edge_ser_train.pipeline import train
from edge_ser_train.recipe import Recipe
from edge_ser_train.run_directory import Run, Summary, save_json


@dataclass(frozen=True)
class Pretrained:
    summary: Summary
    weights_npz: bytes


def pretrain(
    recipe: Recipe, clips: list[Clip], noise_directory: Path, directory: Path
) -> Pretrained:
    """Train in a directory, and return the weights as float16."""
    summary = train(recipe, clips, directory, [noise_directory], with_figures=False)
    with np.load(Run(directory).weights_path) as weights:
        half_weights: dict[str, Any] = {name: weights[name].astype(np.float16) for name in weights}
    np.savez_compressed(file := io.BytesIO(), **half_weights)
    return Pretrained(summary, file.getvalue())


def restore_run(result: Any, directory: Path) -> Run:
    """Write the stored result of `pretrain` as a run directory, to fine-tune from."""
    if result is None:
        raise EdgeSerError("its pretraining is unfinished")
    pretrained, run = msgspec.convert(result, Pretrained), Run(directory)
    directory.mkdir(exist_ok=True)
    save_json(run.summary_path, pretrained.summary)
    write_atomically(run.weights_path, pretrained.weights_npz)
    return run
