"""EmoBox's six speaker-independent RAVDESS folds: eight emotions, retrained for each fold.

python benchmarks/emobox.py --ravdess DIR --noise DIR --out DIR; run it again to resume.
"""

import argparse
from pathlib import Path

import numpy as np
from results_file import save

from edge_ser import Recognizer
from edge_ser.data import read_clips
from edge_ser.evaluation.evaluator import evaluate
from edge_ser_convert.conversion import convert
from edge_ser_train.pipeline import train
from edge_ser_train.recipe import load_recipe
from edge_ser_train.run_directory import Run

# The test actors of each fold, from github.com/emo-box/EmoBox.
FOLDS = (
    ("01", "11", "20", "21"),
    ("04", "10", "12", "14"),
    ("08", "09", "19", "23"),
    ("03", "05", "07", "24"),
    ("02", "15", "16", "18"),
    ("06", "13", "17", "22"),
)
# The FCNN, from scratch. The shipped models were trained on some actors of every fold.
RECIPE = """
split: {test_speakers: {}, validation_share: 0.09, validation_noise: [birds, blender, cafe, drawer]}
augmentation: {room_share: 0.4, rooms: 300}
fitting: {steps: %d, speech_weight: 5}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ravdess", "noise", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    clips, accuracies = read_clips(arguments.ravdess), []
    recipe_path = arguments.out / "recipe.yaml"
    recipe_path.write_text(RECIPE % arguments.steps)
    for fold_number, actors in enumerate(FOLDS, 1):
        run = Run(arguments.out / f"fold{fold_number}")
        if not (model := run.directory.with_suffix(".tflite")).exists():
            training_clips = [clip for clip in clips if clip.speaker not in actors]
            train(load_recipe(recipe_path), training_clips, run.directory, [arguments.noise])
            convert(run, model, "int8", None)
        test_clips = [clip for clip in clips if clip.speaker in actors]
        (clean,) = evaluate(Recognizer(model), test_clips, {})
        accuracies.append(clean.compute_metrics()["unweighted_accuracy"])
    mean = round(float(np.mean(accuracies)), 1)
    save("emobox", {"steps": arguments.steps, "unweighted_accuracy": mean, "folds": accuracies})


if __name__ == "__main__":
    main()
