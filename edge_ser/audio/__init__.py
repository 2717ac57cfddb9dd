"""Conversion of any recording (array, file or pipe) to 16 kHz float32."""

from edge_ser.audio.conversion import Converter, iter_array_blocks, iter_array_channels
from edge_ser.audio.directories import find_recordings
from edge_ser.audio.files import (
    EXAMPLE,
    AnyPath,
    Recording,
    iter_file_blocks,
    iter_file_channels,
    measure_duration_s,
    read_audio,
)
from edge_ser.audio.resampling import SAMPLE_RATE_HZ
from edge_ser.audio.samples import MAX_CHANNELS, Floats, as_floats

__all__ = [
    "EXAMPLE",
    "MAX_CHANNELS",
    "SAMPLE_RATE_HZ",
    "AnyPath",
    "Converter",
    "Floats",
    "Recording",
    "as_floats",
    "find_recordings",
    "iter_array_blocks",
    "iter_array_channels",
    "iter_file_blocks",
    "iter_file_channels",
    "measure_duration_s",
    "read_audio",
]
