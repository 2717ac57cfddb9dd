import numpy as np
import pytest

from edge_ser.home.insights.detection import MIN_EVENTS, MIN_EVIDENCE, find_stretches
from edge_ser.home.insights.moods import LABELS


def find_regular_stretches(gains):
    start_ms = 5000 * np.arange(len(gains))
    return find_stretches(start_ms, start_ms + 3000, gains)


@pytest.mark.parametrize("seed", range(20))
def test_find_stretches_ordered_disjoint_and_supported(seed):
    rng = np.random.default_rng(seed)
    gains = rng.normal(-0.5, 1, (30, len(LABELS))).repeat(20, axis=0)
    gains += rng.normal(0, 1, gains.shape)
    stretches = find_regular_stretches(gains)
    edges = [index for stretch in stretches for index in (stretch.first, stretch.last)]
    assert edges
    assert edges == sorted(set(edges))
    for first, last, label, *_ in stretches:
        assert last - first + 1 >= MIN_EVENTS
        assert gains[first : last + 1, LABELS.index(label)].clip(0).sum() > MIN_EVIDENCE


def test_find_stretches_adjacent_confusable_moods():
    gains = np.full((100, len(LABELS)), -1.0)
    columns = [LABELS.index("tense"), LABELS.index("cheerful")]
    gains[10:40, columns], gains[40:90, columns] = (3, 2), (2, 3)
    stretches = [stretch[:3] for stretch in find_regular_stretches(gains)]
    assert stretches == [(10, 39, "tense"), (40, 89, "cheerful")]
