from pathlib import Path

import numpy as np
import pytest

from edge_ser.data import Clip
from edge_ser.evaluation import bootstrap
from edge_ser.evaluation.outcomes import Outcomes, compute_intervals


def test_interval_independent_clips_binomial():
    is_correct = np.arange(400) % 2
    bounds = bootstrap.compute_interval(
        lambda rows: is_correct[rows].mean(), list(map(str, range(400)))
    )
    assert bounds == pytest.approx([0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.01)


def test_interval_correlated_speakers_wider():
    is_correct, speakers = np.arange(400) % 2, [str(n % 4) for n in range(400)]
    lower, upper = bootstrap.compute_interval(lambda rows: is_correct[rows].mean(), speakers)
    assert upper - lower > 0.5


def test_intervals_per_condition():
    ratings, labels = np.arange(60.0) % 7, ("sad", "angry")
    clips = [
        Clip(Path(str(n)), labels[n % 2], "mine", str(n // 6), attributes={"arousal": rating})
        for n, rating in enumerate(ratings)
    ]
    correct = np.eye(2)[np.arange(60) % 2]
    flawed = np.where(np.arange(60)[:, None] % 5, correct, 1 - correct)
    reported = ["uncertain"] * 60
    conditions = [
        Outcomes(
            "", None, labels, clips, scores, reported, np.ones(60), {"arousal": ratings + shift}
        )
        for scores, shift in ((correct, 0), (flawed, 2))
    ]
    perfect, bounds = compute_intervals(conditions)
    assert (perfect["macro_f1"], perfect["ccc"]) == ([100, 100], {"arousal": [1, 1]})
    metrics = conditions[1].compute_metrics()
    assert (metrics["pearson"], bounds["pearson"]) == ({"arousal": 1}, {"arousal": [1, 1]})
    assert 60 < bounds["accuracy"][0] < metrics["accuracy"] == 80 < bounds["accuracy"][1] < 100
    assert bounds["ccc"]["arousal"][0] < metrics["ccc"]["arousal"] < bounds["ccc"]["arousal"][1]
