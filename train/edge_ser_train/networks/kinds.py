"""The properties of each kind of network. Their layers are apart, since Keras is slow to load."""

from dataclasses import dataclass
from typing import Literal

from edge_ser_train.networks.stem import STEM

KindName = Literal["edge", "full", "paper"]


@dataclass(frozen=True)
class Kind:
    stride_frames: int  # Front-end frames for each output step.
    min_columns: int  # The smallest input along time.
    min_rows: int  # The smallest input in bands.
    has_vad: bool = True  # If not, it pools all frames, so its input must be speech alone.
    reads_stem: bool = False  # Its input is the frozen stem's output, instead of the features.


KINDS: dict[KindName, Kind] = {
    "edge": Kind(stride_frames=2, min_columns=2, min_rows=4),
    "full": Kind(STEM.stride_frames, STEM.stride_frames, min_rows=1, reads_stem=True),
    "paper": Kind(stride_frames=2, min_columns=38, min_rows=38, has_vad=False),
}
