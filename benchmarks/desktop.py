"""The training input pipeline, `convert` and `flash`, into results/desktop.json and its table.

Run it on an idle machine. `flash` needs the network, unless it has run before.
"""

import argparse
import dataclasses
import sys
import tempfile
from pathlib import Path

import numpy as np
from doc_tables import write_table
from interfaces import EDGE_SER, measure_command
from results_file import save
from setups import Call, measure_cpu_ms

from edge_ser.data import Clip, read_clips
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.batches import Batches
from edge_ser_train.data.splits import split_clips, split_noise
from edge_ser_train.recipe import load_recipe
from edge_ser_train.training.memory import disable_heap_trimming

_RECIPE = load_recipe("edge")
_STEP_COUNT = 10
_TITLES = {
    "crops_per_s": "The `edge` recipe's input pipeline on one core (crops a second)",
    "against_front_end": "Its time as a multiple of the front end's alone",
    "tenfold_clips": "Its time with ten times the clips, as a multiple",
    "import_tensorflow_s": "Importing TensorFlow (s)",
    "convert_edge_s": "`convert` for the `edge` recipe (s)",
    "convert_paper_s": "`convert` for the `paper` recipe (s)",
    "flash_s": "`flash --bundle`, with its wheels cached (s)",
    "flash_again_s": "`flash --bundle` again to that directory (s)",
    "copy_bundle_s": "Copying the bundle's files (s)",
}


def measure_batches_ms(clips: list[Clip], noise_directory: Path) -> dict[str, float]:
    """Time `_STEP_COUNT` batches, and the front end alone on as many crops of the same lengths."""
    dataset, front_end = split_clips(clips, _RECIPE), _RECIPE.front_end
    noise_kinds, _ = split_noise([noise_directory], _RECIPE)
    augmenter = Augmenter.from_recipe(_RECIPE, dataset.training, noise_kinds)
    batches = Batches(_RECIPE, dataset, augmenter)
    shapes = [batches(step)[0].shape for step in range(_STEP_COUNT)]
    speech = augmenter.voices[0].read()
    crops = [np.resize(speech, front_end.count_samples(s[1])) for s in shapes for _ in range(s[0])]
    calls: dict[str, Call] = {
        "batches": lambda: [len(batches(step)) for step in range(_STEP_COUNT)],
        "front_end": lambda: [len(front_end.compute_features(crop)) for crop in crops],
    }
    return measure_cpu_ms(calls, round_count=2)


def measure_pipeline(clips: list[Clip], noise_directory: Path) -> dict[str, float]:
    disable_heap_trimming()
    times_ms = measure_batches_ms(clips, noise_directory)
    tenfold = [dataclasses.replace(c, speaker=f"{c.speaker}-{n}") for c in clips for n in range(10)]
    tenfold_ms = measure_batches_ms(tenfold, noise_directory)["batches"]
    return {
        "crops_per_s": round(1000 * _STEP_COUNT * _RECIPE.fitting.batch_size / times_ms["batches"]),
        "against_front_end": times_ms["batches"] / times_ms["front_end"],
        "tenfold_clips": tenfold_ms / times_ms["batches"],
    }


def measure_convert(directory: Path, data: Path) -> dict[str, float]:
    import_cost = measure_command(sys.executable, "-c", "import tensorflow, keras", repeats=2)
    metrics = {"import_tensorflow_s": import_cost.time_s}
    for recipe in ("edge", "paper"):
        run_directory, model_path = directory / recipe, directory / f"{recipe}.tflite"
        measure_command(
            *EDGE_SER, "train", recipe, "--data", data, "--out", run_directory, "--steps", 2
        )
        cost = measure_command(*EDGE_SER, "convert", run_directory, "--out", model_path)
        metrics[f"convert_{recipe}_s"] = cost.time_s
    return metrics


def measure_flash(directory: Path) -> dict[str, float]:
    def measure_bundle_s(name: str) -> float:
        (directory / name).mkdir(exist_ok=True)
        return measure_command(*EDGE_SER, "flash", "--bundle", directory / name).time_s

    measure_bundle_s("warm-up")  # It fills the cache of wheels.
    copy = (
        "sh",
        "-c",
        'cp -r "$1" "$2" && sync -f "$2"',
        "-",
        directory / "bundle",
        directory / "copy",
    )
    return {
        "flash_s": measure_bundle_s("bundle"),
        "flash_again_s": measure_bundle_s("bundle"),
        "copy_bundle_s": measure_command(*copy).time_s,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "noise"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        metrics = measure_pipeline(read_clips(arguments.data), arguments.noise)
        metrics |= measure_convert(Path(directory), arguments.data)
        metrics |= measure_flash(Path(directory))
    metrics = {name: round(value, 1) for name, value in metrics.items()}
    save("desktop", metrics)
    write_table("desktop", ["Work", "Result"], {t: [metrics[key]] for key, t in _TITLES.items()})


if __name__ == "__main__":
    main()
