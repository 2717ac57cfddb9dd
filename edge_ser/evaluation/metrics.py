"""Classification and regression metrics, in numpy only. Accuracies are percentages."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

ACCURACY_NAMES = ("accuracy", "unweighted_accuracy", "macro_f1")


def compute_confusion_matrix(
    truth: ArrayLike, predicted: ArrayLike, class_count: int
) -> NDArray[np.int64]:
    """Count each pair of a true and a predicted class.

    Args:
        truth: Class indices, shaped `(clips,)`.
        predicted: Class indices, shaped `(..., clips)`.
        class_count: The number of classes.

    Returns:
        Counts shaped `(..., class_count, class_count)`, with a row for each true class.
    """
    flat_indices = class_count * np.asarray(truth, np.int64) + np.asarray(predicted, np.int64)
    stack = flat_indices.shape[:-1]
    offsets = class_count**2 * np.arange(np.prod(stack, dtype=int)).reshape(*stack, 1)
    counts = np.bincount((flat_indices + offsets).ravel(), minlength=offsets.size * class_count**2)
    return counts.reshape(*stack, class_count, class_count).astype(np.int64, copy=False)


def predict_among_present(scores: np.ndarray, truth: np.ndarray) -> NDArray[np.intp]:
    """Return each row's best class among those in `truth`; among all if `truth` has only one."""
    present = np.unique(truth)
    if len(present) == 1:
        return scores.argmax(axis=1)
    return present[scores[:, present].argmax(axis=1)]


def compute_accuracies(confusion: np.ndarray) -> NDArray[np.float64]:
    """Return the metrics of `ACCURACY_NAMES` as `(..., 3)`, for `(..., classes, classes)` counts.

    The means are over the classes that the data has.
    """
    correct, clips = confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(axis=-1)
    recalls, present = 100 * correct / np.maximum(clips, 1), clips > 0
    values = (
        100 * correct.sum(axis=-1) / clips.sum(axis=-1),
        recalls.mean(axis=-1, where=present),
        compute_f1_per_class(confusion).mean(axis=-1, where=present),
    )
    return np.stack(values, axis=-1)


def compute_accuracy(confusion: np.ndarray) -> float:
    """Return the percentage of correct predictions."""
    return float(compute_accuracies(confusion)[0])


def compute_unweighted_accuracy(confusion: np.ndarray) -> float:
    """Return the mean recall over the classes that the data has."""
    return float(compute_accuracies(confusion)[1])


def compute_f1_per_class(confusion: np.ndarray) -> NDArray[np.float64]:
    """Return F1 scores as `(..., classes)`, for `(..., classes, classes)` counts."""
    totals = np.maximum(confusion.sum(axis=-2) + confusion.sum(axis=-1), 1)
    return 200 * confusion.diagonal(axis1=-2, axis2=-1) / totals


def compute_concordance(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Return Lin's concordance correlation coefficient (CCC) of two series, from -1 to 1.

    Unlike Pearson's, it falls with any shift or change of scale. It is 0 if either is constant.
    """
    return float(compute_concordance_per_row(truth, predicted))


def compute_concordance_per_row(truth: ArrayLike, predicted: ArrayLike) -> NDArray[np.float64]:
    """Return the CCC of each row of `predicted`, shaped `(..., clips)`, with `truth`."""
    x, y = np.asarray(truth, np.float64), np.asarray(predicted, np.float64)
    denominator = x.var() + y.var(axis=-1) + (x.mean() - y.mean(axis=-1)) ** 2
    return 2 * _compute_covariance(x, y) / (denominator + 1e-20)


def compute_pearson_per_row(truth: ArrayLike, predicted: ArrayLike) -> NDArray[np.float64]:
    """Return Pearson's r of each row of `predicted` with `truth`; 0 if either is constant."""
    x, y = np.asarray(truth, np.float64), np.asarray(predicted, np.float64)
    return _compute_covariance(x, y) / np.sqrt(x.var() * y.var(axis=-1) + 1e-20)


def _compute_covariance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.mean((x - x.mean()) * (y - y.mean(axis=-1, keepdims=True)), axis=-1)
