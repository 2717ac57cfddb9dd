"""Batched copies of the runtime's two front ends, which a test holds to the originals.

Both pad the samples, so that each 40 ms step has a whole number of frames.
"""

import functools

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_ser_train.pretraining.device import DEVICE, to_device

LOG_MEL_PADDING, MAGNITUDE_MGD_PADDING = 120, 96  # Samples on each side.
_FLOOR = 1e-7


def compute_level(power: Tensor) -> Tensor:
    """Return the power-weighted mean of `(batch, frames)` powers, shaped `(batch, 1)`."""
    return power.square().sum(1, keepdim=True) / (power.sum(1, keepdim=True) + 1e-20) + 1e-20


def compute_sample_level(samples: Tensor) -> Tensor:
    """Return `compute_level` of the 10 ms frames of `(batch, samples)`."""
    return compute_level(samples.unflatten(1, (-1, 160)).square().mean(2)) + 1e-12


def compute_log_mel(samples: Tensor, band_count: int = 80) -> Tensor:
    """Return Whisper's log-mel, shaped `(batch, samples / 160, band_count)`."""
    frames = _split_frames(samples, LOG_MEL_PADDING, torch.hann_window(400, device=DEVICE), 160)
    mel = torch.fft.rfft(frames).abs().square() @ _build_slaney_filters(band_count)
    level = compute_level(mel.sum(2))[..., None] * (8 / band_count)
    return (mel / level + _FLOOR).log10() / 4 + 1


def compute_magnitude_mgd(samples: Tensor) -> Tensor:
    """Return the FCNN's features, shaped `(batch, 2, samples / 320, 64)`."""
    window, ramp, filters, lifter = _build_mgd_constants()
    frames = _split_frames(samples, MAGNITUDE_MGD_PADDING, window, 320)
    spectrum = torch.fft.rfft(frames, norm="forward")[..., :256]
    power = spectrum.real.square() + spectrum.imag.square()
    power[..., 0] = power[..., 1]
    band_power = power @ filters
    magnitude = (band_power / compute_level(band_power.sum(2))[..., None] + _FLOOR).log() / 4 + 2
    ramped = torch.fft.rfft(frames * ramp, norm="forward")[..., 2:66]
    envelope = ((power[..., 2:66] + 1e-30).log() @ lifter).exp()
    delay = (spectrum[..., 2:66] * ramped.conj()).real / envelope
    return torch.stack([magnitude, delay.sign() * delay.abs() ** 0.3 - 1], 1).clamp(-4, 4)


def _split_frames(samples: Tensor, padding: int, window: Tensor, hop: int) -> Tensor:
    """Return windowed frames without their DC offset, at a level that suits float32."""
    normalised = samples * compute_sample_level(samples).rsqrt()
    frames = functional.pad(normalised, (padding, padding)).unfold(1, len(window), hop)
    return (frames - (frames * window).sum(2, keepdim=True) / window.sum()) * window


@functools.cache
def _build_slaney_filters(band_count: int) -> Tensor:
    mels_per_log_hz = 27 / np.log(6.4)
    mels = np.linspace(0, 15 + np.log(8) * mels_per_log_hz, band_count + 2)
    edges_hz = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) / mels_per_log_hz))
    low, centre, high = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    bins_hz = np.linspace(0, 8000, 201)[:, None]
    triangles = np.minimum((bins_hz - low) / (centre - low), (high - bins_hz) / (high - centre))
    return to_device(triangles.clip(0) * 2 / (high - low)).float()


@functools.cache
def _build_mgd_constants() -> list[Tensor]:
    """Return the window, the time ramp, the mel filters and the cepstral smoothing matrix."""
    edges = np.geomspace(23.4, 278.4, 66) - 22.4  # In FFT bins.
    widths = np.maximum(1, (edges[2:] - edges[:-2]) / 2)
    filters = (1 - abs(np.arange(256)[:, None] - edges[1:-1]) / widths).clip(0)
    dct = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(64) + 0.5) / 64)
    dct /= np.linalg.norm(dct, axis=1, keepdims=True)
    arrays = np.hamming(513)[:-1], np.arange(512) / 256, filters / filters.sum(0), dct.T @ dct
    return [to_device(array).float() for array in arrays]
