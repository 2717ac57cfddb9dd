"""The plots in a run directory."""

import numpy as np

from edge_ser.data import ATTRIBUTES
from edge_ser.evaluation import plots
from edge_ser.evaluation.metrics import compute_confusion_matrix
from edge_ser_train.data.validation import Validation
from edge_ser_train.run_directory import CurvePoint, Run


def draw_curves(run: Run, curves: list[CurvePoint]) -> None:
    figure = plots.create_figure(11, 4.5)
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    steps = [point["step"] for point in curves]
    loss_axes.plot(steps, [point["loss"] for point in curves], "o-")
    loss_axes.set(xlabel="step", ylabel="training loss")
    for name in curves[-1]:
        if name.endswith("/clean"):
            accuracy_axes.plot(steps, [point[name] for point in curves], ".-", label=name)
        elif name.removeprefix("clean/") in ATTRIBUTES:
            accuracy_axes.plot(steps, [100 * point[name] for point in curves], ".--", label=name)
    accuracy_axes.plot(steps, [point["score"] for point in curves], "ko-", label="all conditions")
    accuracy_axes.set(xlabel="step", ylabel="validation: unweighted accuracy or CCC (%)")
    accuracy_axes.legend()
    figure.savefig(run.directory / "curves.png")


def draw_confusion(
    run: Run, validation: Validation, logits: np.ndarray, labels: tuple[str, ...]
) -> None:
    rows = validation.is_labelled
    confusion = compute_confusion_matrix(
        validation.truth[rows], logits[rows].argmax(axis=1), len(labels)
    )
    plots.draw_confusion_matrix(confusion, labels, "Validation").savefig(
        run.directory / "confusion.png"
    )
