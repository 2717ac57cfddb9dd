"""What segmentation passes to classification."""

from dataclasses import dataclass

from edge_ser.audio import Floats
from edge_ser.inference.outputs import FrameOutputs


@dataclass(frozen=True)
class Segment:
    """An utterance, or a vocal sound without speech. Times count from the start of the stream."""

    start_s: float
    end_s: float
    samples: Floats  # 16 kHz mono, from `start_s` to `end_s`.
    outputs: FrameOutputs  # Refined by the stages. They include up to `MARGIN_S` on each side.
    outputs_start_s: float  # The time of the first frame of `outputs`.
