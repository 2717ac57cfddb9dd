"""Batched augmentation: reverberation, equalisation, noise, background speech and clipping."""

import math

import torch
from torch import Tensor

from edge_ser_train.pretraining.audio_bank import AudioBank
from edge_ser_train.pretraining.device import DEVICE, draw_bernoulli, draw_uniform
from edge_ser_train.pretraining.features import compute_sample_level
from edge_ser_train.pretraining.recording import STEP_SAMPLES, Content
from edge_ser_train.pretraining.sampling import CropSampler

_RESPONSE_SAMPLES = 8000
_FFT_SIZE_MULTIPLE = 8192
_MAX_JITTER_SAMPLES = 160


class BatchAugmenter:
    """Mixes in the bank's noise and ordinary speech."""

    def __init__(self, bank: AudioBank) -> None:
        self._noise = CropSampler(bank, [(bank.content >= Content.NOISE, 1)])
        self._talkers = CropSampler(bank, [(bank.content == Content.SPEECH, 1)])

    def apply(
        self,
        samples: Tensor,
        is_speech: Tensor,
        room_probability: float = 0.4,
        noise_probability: float = 0.6,
    ) -> Tensor:
        """Return augmented `(batch, samples)`. Only rows of speech get a second talker."""
        count, length = samples.shape
        jitter = torch.randint(-_MAX_JITTER_SAMPLES, _MAX_JITTER_SAMPLES, (1,), device=DEVICE)
        samples = samples[:, (jitter + torch.arange(length, device=DEVICE)).clamp(0, length - 1)]
        talkers = _normalise_level(self._talkers.draw_looped(count, length // STEP_SAMPLES))
        talker_gain = _draw_gain(count, 8, 22, noise_probability / 4) * is_speech[:, None]
        samples = _normalise_level(samples) + talkers * talker_gain

        fft_size = -(-(length + _RESPONSE_SAMPLES) // _FFT_SIZE_MULTIPLE) * _FFT_SIZE_MULTIPLE
        frequency = torch.linspace(0, 1, fft_size // 2 + 1, device=DEVICE)
        response = _draw_room_response(count, fft_size, frequency, room_probability)
        spectrum = torch.fft.rfft(samples, fft_size) * response
        spectrum *= _draw_microphone_response(count, frequency)
        mixed = 1.5 * _normalise_level(torch.fft.irfft(spectrum, fft_size)[:, :length])

        white = torch.randn(count, len(frequency), device=DEVICE, dtype=torch.complex64)
        tilted = white * (frequency + 0.01) ** draw_uniform(count, -1, 0.2)
        coloured = _normalise_rms(torch.fft.irfft(tilted, fft_size, norm="ortho")[:, :length])
        noise = _normalise_rms(self._noise.draw_looped(count, length // STEP_SAMPLES))
        noise = torch.lerp(noise, coloured, draw_bernoulli(count, 0.2))
        noise = _normalise_rms(noise + noise.roll(1, 0).flip(1) * draw_bernoulli(count, 0.3))
        mixed += noise * _draw_gain(count, -3, 28, noise_probability)
        mixed += coloured * _draw_gain(count, 35, 80, 0.85)  # The microphone's own hiss.
        clipped_fraction = draw_bernoulli(count, 0.06) * draw_uniform(count, 0.3, 0.92)
        limit = mixed.abs().amax(1, keepdim=True) * (1 - clipped_fraction)
        return mixed.clamp(-limit, limit)


def _draw_gain(count: int, min_loss_db: float, max_loss_db: float, probability: float) -> Tensor:
    """Return a random attenuation with `probability`, and otherwise 0."""
    gain = 10 ** (-draw_uniform(count, min_loss_db, max_loss_db) / 20)
    return gain * draw_bernoulli(count, probability)


def _normalise_level(samples: Tensor) -> Tensor:
    return samples * compute_sample_level(samples).rsqrt()


def _normalise_rms(samples: Tensor) -> Tensor:
    return samples / (samples.square().mean(1, keepdim=True).sqrt() + 1e-4)


def _draw_room_response(count: int, fft_size: int, frequency: Tensor, probability: float) -> Tensor:
    """Return the spectrum of a direct path plus noise that decays faster at high frequencies."""
    time_s = torch.arange(_RESPONSE_SAMPLES, device=DEVICE) / 16_000
    tail = torch.randn(count, _RESPONSE_SAMPLES, device=DEVICE)
    tail *= time_s > draw_uniform(count, 0.002, 0.015)
    rt60_s = draw_uniform(count, 0.15, 0.8)
    low, high = (
        torch.fft.rfft(tail * 10 ** (-3 * time_s / decay_s), fft_size)
        for decay_s in (rt60_s, rt60_s * draw_uniform(count, 0.4, 1))
    )
    response = low * (1 - frequency) + high * frequency
    gain = _draw_gain(count, -12, 12, probability)
    return 1 + response * (gain / response.abs().square().mean(1, keepdim=True).sqrt())


def _draw_microphone_response(count: int, frequency: Tensor) -> Tensor:
    """Return a smooth random gain curve, in some rows with a low-pass or high-pass filter."""
    orders = torch.arange(1, 9, device=DEVICE)
    curves = torch.cos(orders[:, None] * math.pi * torch.log1p(frequency * 16) / math.log(17))
    amplitudes_db = torch.randn(count, len(orders), device=DEVICE) * 3.5 / orders**0.7
    gain_db = amplitudes_db * draw_bernoulli(count, 0.75) @ curves
    low_pass = draw_uniform(count, 0.4, 1) + 9 * draw_bernoulli(count, 0.8)
    high_pass = draw_uniform(count, 0.004, 0.04) * draw_bernoulli(count, 0.4)
    losses = (1 + (frequency / low_pass) ** 24) * (1 + (high_pass / (frequency + 1e-4)) ** 4)
    return 10 ** (gain_db / 20) * losses.rsqrt()
