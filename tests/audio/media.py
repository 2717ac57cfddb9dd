"""Encoding test files in formats that soundfile can't write."""

import io
from typing import NamedTuple

import av
import numpy as np
import soxr


def encode_media(speech, container, codec, rate_hz=48_000, layout="mono", video=False):
    """Return a file of 16 kHz `speech` as bytes. Without a codec, it has no audio track."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        video_stream = output.add_stream("mpeg4", 5, width=32, height=32) if video else None
        audio_stream = output.add_stream(codec, rate_hz, layout=layout) if codec else None
        if video_stream:
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            output.mux([*video_stream.encode(black), *video_stream.encode()])
        if audio_stream:
            samples = soxr.resample(speech, 16_000, rate_hz).repeat(
                av.AudioLayout(layout).nb_channels
            )
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", layout)
            frame.sample_rate, frame.pts = rate_hz, 0
            output.mux([*audio_stream.encode(frame), *audio_stream.encode()])
    return file.getvalue()


class Track(NamedTuple):
    samples: np.ndarray  # At 16 kHz, shaped `(n,)` or `(n, channels)`.
    codec: str = "flac"
    start_s: float = 0
    gap: tuple[float, float] = (0, 0)  # From this time on, timestamps are later by this much.
    rate_hz: int = 16_000


def encode_tracks(tracks, container="matroska", video=False, options=None):
    """Return a file of interleaved audio tracks as bytes. A video track starts at time 0."""
    file, packets = io.BytesIO(), []
    with av.open(file, "w", format=container, container_options=options) as output:
        if video:
            stream = output.add_stream("mpeg4", 5, width=32, height=32)
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        encoders = [_add_track(output, track) for track in tracks]
        if video:
            packets += [*stream.encode(black), *stream.encode()]
        for track, encoder in zip(tracks, encoders, strict=True):
            samples = soxr.resample(track.samples, 16_000, track.rate_hz).astype(np.float32)
            layout = encoder.codec_context.layout
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout.name)
            frame.sample_rate, frame.pts = track.rate_hz, 0
            for packet in [*encoder.encode(frame), *encoder.encode()]:
                if packet.pts is not None:
                    is_after_gap = packet.pts * packet.time_base >= track.gap[0]
                    shift = round((track.start_s + is_after_gap * track.gap[1]) / packet.time_base)
                    packet.pts = packet.dts = packet.pts + shift
                packets.append(packet)
        output.mux(sorted(packets, key=lambda p: np.inf if p.pts is None else p.pts * p.time_base))
    return file.getvalue()


def _add_track(output, track):
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[track.samples[0].size]
    return output.add_stream(track.codec, track.rate_hz, layout=layout, bit_rate=64_000)


def encode_flac(integers, bits):
    """Return a mono 16 kHz FLAC of uncompressed frames. The length must be a multiple of 4096."""

    def pack_bits(*fields):
        text = "".join(f"{int(value) % 2**width:0{width}b}" for value, width in fields)
        return int(text, 2).to_bytes(len(text) // 8)

    def append_crc(content, polynomial, width):
        crc = 0
        for byte in content:
            crc ^= byte << width - 8
            for _ in range(8):
                crc = crc << 1 ^ polynomial * (crc >> width - 1)
        return content + crc.to_bytes(width // 8)

    info = (4096, 16), (4096, 16), (0, 48), (16_000, 20), (0, 3), (bits - 1, 5), (len(integers), 36)
    content = b"fLaC\x80\0\0\x22" + pack_bits(*info, (0, 128))
    for index, block in enumerate(integers.reshape(-1, 4096)):
        header = pack_bits((0xFFF8C5, 24), (0, 4), ({12: 2, 20: 5}[bits], 3), (0, 1), (index, 8))
        body = pack_bits((2, 8), *((value, bits) for value in block))
        content += append_crc(append_crc(header, 0x107, 8) + body, 0x18005, 16)
    return content
