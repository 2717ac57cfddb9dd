from pathlib import Path

import numpy as np
import pytest

from edge_ser.data import Clip
from edge_ser.evaluation.outcomes import Outcomes, compute_intervals
from edge_ser.evaluation.scales import is_same_scale


@pytest.fixture
def outcomes():
    """Five clips whose forced choice is always correct, unlike the reported label."""
    labels = "neutral", "angry", "sad"
    truth, speakers = [0, 0, 1, 1, 1], ["ann", "bob", "ann", "ann", "bob"]
    clips = [Clip(Path(), labels[n], "mine", name) for n, name in zip(truth, speakers, strict=True)]
    reported = ["uncertain", "sad", "angry", "uncertain", "no_speech"]
    latencies_ms = np.array([1.0, 2, 3, 4, 104])
    return Outcomes("clean", None, labels, clips, np.eye(3)[truth], reported, latencies_ms)


def test_compute_metrics_label_and_forced_choice(outcomes):
    expected = {
        "accuracy": 100,
        "label_accuracy": 20,
        "label_unweighted_accuracy": 16.67,
        "emotions_named": 33.33,
        "neutral_left_alone": 50,
        "uncertain": 40,
        "no_speech": 20,
    }
    assert expected.items() <= outcomes.compute_metrics().items()


def test_compute_metrics_latency_percentiles(outcomes):
    metrics = outcomes.compute_metrics()
    assert (metrics["latency_ms"], metrics["latency_p95_ms"]) == (3, 84)


def test_compute_speaker_metrics(outcomes):
    assert outcomes.compute_speaker_metrics() == {
        "ann": {"clips": 3, "label_accuracy": 33.33, "uncertain": 66.67, "accuracy": 100},
        "bob": {"clips": 2, "label_accuracy": 0, "uncertain": 0, "accuracy": 100},
    }


def test_compute_intervals_label_accuracy(outcomes):
    (intervals,) = compute_intervals([outcomes])
    assert intervals["accuracy"] == [100, 100]
    assert intervals["label_accuracy"][0] == 0 < 20 < intervals["label_accuracy"][1] < 100


@pytest.mark.parametrize(
    ("rating_range", "model_range", "expected"),
    [
        ((-0.4, 0.7), (-1, 1), True),
        ((0, 1), (-1, 1), False),
        ((1, 5), (-1, 1), False),
        ((-3, 3), (-1, 1), False),
        ((1, 7), (2, 6), True),
        ((1, 5), (1, 7), False),
    ],
)
def test_is_same_scale(rating_range, model_range, expected):
    assert is_same_scale(rating_range, model_range) == expected
