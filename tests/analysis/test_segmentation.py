from itertools import pairwise

import numpy as np
import pytest

from edge_ser.analysis.segmentation import build_turn_masks, iter_window_times
from edge_ser.analysis.spans import count_steps, split_spans


@pytest.mark.parametrize("seed", range(20))
def test_split_spans_partitions(seed):
    rng = np.random.default_rng(seed)
    stop, max_s = int(rng.integers(4, 2000)), rng.uniform(0.5, 12)
    parts = split_spans([(3, stop)], rng.integers(3, size=stop), max_s)
    assert (parts[0][0], parts[-1][1]) == (3, stop)
    assert all(one[1] == following[0] for one, following in pairwise(parts))
    assert all(0 < end - start <= count_steps(max_s) for start, end in parts)


@pytest.mark.parametrize("seed", range(20))
def test_build_turn_masks_never_overlap(seed):
    labels = np.random.default_rng(seed).integers(-3, 3, 100).repeat(1 + seed % 4)
    activity = np.equal.outer(range(3), labels)
    masks = build_turn_masks(activity, allow_overlap=False)
    assert masks.sum(axis=0).max() == 1
    assert masks[activity].all()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((4, 2, 1), [(0, 2), (1, 3), (2, 4)]),
        ((4.5, 2, 2), [(0, 2), (2, 4), (4, 4.5)]),
        ((4.001, 2, 2), [(0, 2), (2, 4)]),
        ((1, 2, 1), [(0, 1)]),
        ((5, 1, 3), [(0, 1), (3, 4)]),
    ],
)
def test_iter_window_times(arguments, expected):
    assert list(iter_window_times(*arguments)) == expected
