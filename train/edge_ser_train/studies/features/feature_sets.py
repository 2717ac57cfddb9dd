"""The features to select among: ComParE's descriptors, and groups of the front end's bands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.inference.frontend import FeatureType, FrontEnd

HOP_S = 0.02
_GROUP_BANDS = 8
_MAX_SAMPLE = 32_767 / 32_768


@dataclass(frozen=True)
class FeatureSet:
    """Named features, each of one or more columns, and how to extract them."""

    name: str
    columns: dict[str, Sequence[int]]  # By feature.
    extract: Callable[[Floats], Floats]  # From 16 kHz samples to `(frames, columns)`.
    settings: object = None  # Anything else that determines the values.


def create_descriptor_set() -> FeatureSet:
    """Return ComParE's 65 low-level descriptors. The 2016 set is the 2013 set with fixes."""
    import opensmile

    smile = opensmile.Smile(
        opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.LowLevelDescriptors
    )

    def extract(samples: Floats) -> Floats:
        # opensmile casts to int16, where a peak over full scale would wrap around.
        frames = smile(samples.clip(-1, _MAX_SAMPLE), SAMPLE_RATE_HZ)[0].T
        # They are smoothed over three frames of 10 ms, so every second frame suffices.
        return frames[::2].copy()

    columns = {name: [index] for index, name in enumerate(smile.feature_names)}
    return FeatureSet("descriptors", dict(columns), extract)


def create_band_set(front_end: FrontEnd) -> FeatureSet:
    """Return a front end's bands, in groups of eight."""

    def extract(samples: Floats) -> Floats:
        features = front_end.compute_features(samples)
        return features.transpose(0, 2, 1).reshape(len(features), -1)

    starts = {name: index * front_end.band_count for index, name in enumerate(front_end.pictures)}
    columns: dict[str, Sequence[int]] = {
        name: range(starts[feature_type] + first, starts[feature_type] + last + 1)
        for name, (feature_type, first, last) in _list_groups(front_end).items()
    }
    return FeatureSet("bands", columns, extract, repr(front_end))


def select_groups(front_end: FrontEnd, names: Sequence[str]) -> FrontEnd:
    """Return `front_end` limited to the named groups. Unused feature types are dropped."""
    band_ranges: dict[FeatureType, tuple[tuple[int, int], ...]] = {}
    for name, (feature_type, first, last) in _list_groups(front_end).items():
        if name in names:
            band_ranges[feature_type] = (*band_ranges.get(feature_type, ()), (first, last))
    return replace(front_end, pictures=tuple(band_ranges), used_bands=band_ranges)


def _list_groups(front_end: FrontEnd) -> dict[str, tuple[FeatureType, int, int]]:
    band_ranges = np.array_split(
        range(front_end.band_count), -(-front_end.band_count // _GROUP_BANDS)
    )
    return {
        f"{feature_type} {run[0]}-{run[-1]}": (feature_type, int(run[0]), int(run[-1]))
        for feature_type in front_end.pictures
        for run in band_ranges
    }
