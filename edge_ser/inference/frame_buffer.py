"""Incremental analysis of audio that arrives in blocks."""

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.frontend import FrontEnd, compute_frame_power


class FrameBuffer:
    """Holds analysed frames and the samples that they cover. Each frame is analysed once.

    Attributes:
        spectra: The buffered frames, shaped `(frames, planes, bands)`.
    """

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._samples = np.empty(0, np.float32)  # From the start of the first frame.
        self.spectra = front_end.analyse(self._samples)

    def __len__(self) -> int:
        return len(self.spectra)

    def append(self, samples: Floats) -> None:
        """Add 16 kHz mono samples, which may be kept without a copy."""
        self._samples = np.concatenate([self._samples, samples]) if len(self._samples) else samples
        added = self._front_end.analyse(self._samples[len(self) * self._front_end.hop_samples :])
        self.spectra = np.concatenate([self.spectra, added]) if len(self) else added

    def get_samples(self, span: slice) -> Floats:
        """Return a view of the samples that a span of the frames covers."""
        first, end, _ = span.indices(len(self))
        start = first * self._front_end.hop_samples
        return self._samples[start : start + self._front_end.count_samples(end - first)]

    def drop(self, frame_count: int) -> None:
        """Discard the first `frame_count` frames."""
        self.spectra = self.spectra[frame_count:]
        self._samples = self._samples[frame_count * self._front_end.hop_samples :]


def find_quietest_frame(spectra: Floats, first: int, end: int) -> int:
    """Return the index of the centre of the quietest five frames in `spectra[first:end]`."""
    power = np.convolve(compute_frame_power(spectra[first:end]), np.ones(5), "valid")
    return first + 2 + int(power.argmin())
