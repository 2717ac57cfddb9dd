"""What the documented fine-tuning gains and loses, into results/fine-tuning.json.

A temporary model is fine-tuned on 200 clips of a steering corpus, and tested on others.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from accuracy import LEFT_ALONE, SHIPPED, find_home_phrases, read_known_clips, to_percent
from results_file import save

from edge_ser import Recognizer
from edge_ser.data import Clip
from edge_ser.evaluation.evaluator import evaluate
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser.support.tables import write_csv
from edge_ser_train.data.splits import is_test_clip

CLIPS, STEPS = 200, 300


def fine_tune(name: str, clips: list[Clip], directory: Path) -> Recognizer:
    with (directory / "clips.csv").open("w") as file:
        write_csv(
            ({"path": str(c.path), "label": c.label, "speaker": c.speaker} for c in clips), file
        )
    train = f"train {name} --data clips.csv --start-from shipped --steps {STEPS} --out run"
    for command in (train, "convert run --out tuned.tflite --allow-worse"):
        argv = sys.executable, "-m", "edge_ser", *command.split()
        subprocess.run(argv, cwd=directory, check=True, stdout=sys.stderr)
    return Recognizer(directory / "tuned.tflite")


def measure_model(
    recognizer: Recognizer, test_clips: list[Clip], corpora: Path
) -> dict[str, float]:
    labels = [recognizer.predict_file(path).label for path in find_home_phrases(corpora)]
    return {
        "unweighted_accuracy": evaluate(recognizer, test_clips, {})[0].compute_metrics()[
            "unweighted_accuracy"
        ],
        "ordinary_speech_with_an_emotion": to_percent(~np.isin(labels, LEFT_ALONE)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the directory that the model card describes")
    parser.add_argument("--corpus", default="EmoTale", help="default: EmoTale")
    arguments = parser.parse_args()
    clips = read_known_clips(arguments.corpora, arguments.corpus)
    test_clips = [clip for clip in clips if is_test_clip(clip, SHIPPED)]
    training_clips = random.Random(0).sample(
        [clip for clip in clips if clip not in test_clips], CLIPS
    )
    results: dict[str, Any] = {"corpus": arguments.corpus}
    for name in SHIPPED_MODELS:
        with tempfile.TemporaryDirectory() as directory:
            started_s = time.monotonic()
            tuned = fine_tune(name, training_clips, Path(directory))
            results[name] = {
                "time_s": round(time.monotonic() - started_s),
                "before": measure_model(Recognizer(name), test_clips, arguments.corpora),
                "after": measure_model(tuned, test_clips, arguments.corpora),
            }
    save("fine-tuning", results)


if __name__ == "__main__":
    main()
