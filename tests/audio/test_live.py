"""Pipes and network streams are decoded as they arrive."""

import io

import av
import numpy as np
import pytest

from audio.media import Track, encode_tracks
from edge_ser import EdgeSerError, audio
from edge_ser.audio.live import LOW_LATENCY_OPTIONS, iter_live_blocks


class SlowPipe(io.RawIOBase):
    """An unseekable file of which each read returns at most 1,000 bytes."""

    def __init__(self, content):
        self.content = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[:1000])


def test_iter_file_blocks_pipe_latency(speech):
    pipe = SlowPipe(encode_tracks([Track(np.tile(speech, 5), "pcm_s16le")], "wav"))
    decoded_s, lags_s = 0, []
    for block in audio.iter_file_blocks(io.BufferedReader(pipe)):
        decoded_s += len(block) / 16_000
        lags_s.append(pipe.content.tell() / 32_000 - decoded_s)
    assert decoded_s == pytest.approx(5 * len(speech) / 16_000)
    assert lags_s[0] < 2.1  # FFmpeg probes the first 64 kB of a WAV.
    assert max(lags_s[25:]) < 0.2


def test_iter_live_blocks_leaves_gaps_unfilled(speech):
    content = encode_tracks([Track(speech, "pcm_f32le", gap=(1, 20), rate_hz=48_000)])
    with av.open(SlowPipe(content), "r", container_options=LOW_LATENCY_OPTIONS) as container:
        samples = np.concatenate(list(iter_live_blocks(container)))
    assert len(samples) == len(speech)
    assert np.corrcoef(samples, speech)[0, 1] > 0.99


def test_iter_live_blocks_rejects_undecodable_stream(speech):
    content = encode_tracks([Track(np.tile(speech, 4), "aac", rate_hz=48_000)])
    with (
        av.open(io.BytesIO(content.replace(b"A_AAC", b"A_AC3"))) as container,
        pytest.raises(EdgeSerError, match="100 consecutive packets"),
    ):
        list(iter_live_blocks(container))
