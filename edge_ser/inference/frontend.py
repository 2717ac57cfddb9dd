"""Magnitude, modified group delay (MGD) and phase spectrograms, for training and for the board.

`analyse` treats each frame independently, so a stream runs it once per frame. `normalise` then
removes the recording level from any range of those frames.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.errors import EdgeSerError

FeatureType = Literal["magnitude", "mgd", "phase"]

FEATURE_LIMIT = 4.0  # Clipping rare peaks keeps int8's resolution for the common values.
_TINY = 1e-30
_FLOOR = 1e-7  # 70 dB below the speech.
_WHISPER_LEVEL, _WHISPER_FLOOR = 10.0, 1e-7  # Typical speech on its scale; 80 dB below that.
_LOWEST_BIN = 2  # Below it lie DC and mains hum.
_FRAMES_PER_BLOCK = 160  # Temporaries then fit the cache, and stay under malloc's mmap threshold.
_BANDS_PER_PRODUCT = 8  # OpenBLAS gives larger products to threads, which then spin for 0.1 s.


@dataclass(frozen=True)
class FrontEnd:
    """The settings of the feature extraction, and its implementation."""

    window_ms: float = 32.0
    hop_ms: float = 20.0
    remove_dc: bool = True
    pictures: tuple[FeatureType, ...] = ("magnitude", "mgd")
    layout: Literal["comb1", "comb2"] = "comb1"  # As channels, or side by side along time.
    max_hz: float = 8000.0
    mel_bands: int | None = 64  # None keeps the FFT's bins.
    pool_mgd: bool = False  # Unpooled, it takes as many low bins, where the harmonics are resolved.
    mgd_alpha: float = 0.3
    mgd_gamma: float = 0.5
    cepstral_terms: int = 8
    # "whisper" is that model's log-mel: its scale, and also its window and its mel bands.
    scaling: Literal["level", "min_max", "centred_min_max", "whisper"] = "level"
    # By feature type, the inclusive ranges of band indices to use. An absent type uses all bands.
    used_bands: dict[FeatureType, tuple[tuple[int, int], ...]] = field(
        default_factory=dict, hash=False
    )

    def __post_init__(self) -> None:
        def require(is_valid: bool, key: str, rule: str) -> None:
            if not is_valid:
                raise EdgeSerError(f"front end: {key} must {rule}, not {getattr(self, key)!r}")

        require(4 <= self.window_ms <= 200, "window_ms", "be from 4 to 200")
        require(1 <= self.hop_ms <= self.window_ms, "hop_ms", f"be from 1 to {self.window_ms}")
        require(1000 <= self.max_hz <= SAMPLE_RATE_HZ / 2, "max_hz", "be from 1000 to 8000")
        require(0 < self.mgd_alpha <= 1, "mgd_alpha", "be above 0 and at most 1")
        require(0 < self.mgd_gamma <= 1, "mgd_gamma", "be above 0 and at most 1")
        require(
            self.scaling != "whisper" or self.pictures == ("magnitude",),
            "pictures",
            "be magnitude alone with the scaling `whisper`",
        )
        require(0 < len(self.pictures) == len(set(self.pictures)), "pictures", "list each once")
        max_bands = self._bin_count - _LOWEST_BIN
        require(
            self.mel_bands is None or 1 <= self.mel_bands <= max_bands,
            "mel_bands",
            f"be from 1 to {max_bands}",
        )
        band_count = self.band_count
        require(
            1 <= self.cepstral_terms <= band_count, "cepstral_terms", f"be from 1 to {band_count}"
        )
        for name, ranges in self.used_bands.items():
            require(name in self.pictures, "used_bands", f"have keys among {self.pictures}")
            require(
                bool(ranges) and all(0 <= first <= last < band_count for first, last in ranges),
                "used_bands",
                f"hold [first, last] pairs from 0 to {band_count - 1}",
            )

    @cached_property
    def window_samples(self) -> int:
        return round(self.window_ms * SAMPLE_RATE_HZ / 1000)

    @cached_property
    def hop_samples(self) -> int:
        return round(self.hop_ms * SAMPLE_RATE_HZ / 1000)

    @cached_property
    def hop_s(self) -> float:
        return self.hop_samples / SAMPLE_RATE_HZ

    @cached_property
    def band_count(self) -> int:
        return self.mel_bands or self._bin_count

    @cached_property
    def row_count(self) -> int:
        """The height of the features: the largest band count of any feature type."""
        return max(
            len(self._band_indices.get(name, range(self.band_count))) for name in self.pictures
        )

    def count_frames(self, sample_count: int) -> int:
        """Return the number of complete frames in `sample_count` samples."""
        return max(0, (sample_count - self.window_samples) // self.hop_samples + 1)

    def count_samples(self, frame_count: int) -> int:
        """Return the number of samples that `frame_count` frames cover."""
        return (frame_count - 1) * self.hop_samples + self.window_samples

    def get_feature_shape(self, frame_count: int) -> tuple[int, int, int]:
        """Return the shape of the features of `frame_count` frames."""
        if self.layout == "comb1":
            return frame_count, self.row_count, len(self.pictures)
        return frame_count * len(self.pictures), self.row_count, 1

    def compute_features(self, samples: Floats) -> Floats:
        """Convert 16 kHz mono samples to features shaped `(frames, bands, channels)`."""
        return self.normalise(self.analyse(samples))

    def analyse(self, samples: Floats) -> Floats:
        """Convert 16 kHz mono samples to spectra shaped `(frames, planes, bands)`.

        The first plane is the power, and the others are the remaining feature types.
        """
        frame_count = self.count_frames(len(samples))
        samples = np.ascontiguousarray(samples, np.float32)
        strides = self.hop_samples * samples.itemsize, samples.itemsize
        frames: Floats = np.ndarray(
            (frame_count, self.window_samples), samples.dtype, samples, 0, strides
        )
        spectra = np.empty((frame_count, len(self._planes), self.band_count), np.float32)
        for start in range(0, frame_count, _FRAMES_PER_BLOCK):
            block = slice(start, start + _FRAMES_PER_BLOCK)
            self._analyse_block(frames[block], spectra[block])
        return spectra

    def normalise(self, spectra: Floats, first_frame: int = 0) -> Floats:
        """Convert spectra to level-independent features, shaped `(frames, bands, channels)`.

        The frames before `first_frame` count towards the level, and get no features.
        """
        power = compute_frame_power(spectra).astype(np.float64)
        # The power-weighted mean power is unaffected by any amount of silence.
        level = max(float((power * power).sum() / (power.sum() + _TINY)), _TINY)
        spectra = spectra[first_frame:]
        channels = [self._scale_plane(name, spectra, level) for name in self.pictures]
        if self.used_bands:
            channels = [_pad_rows(plane, self.row_count) for plane in channels]
        if self.layout == "comb2":
            return np.concatenate(channels)[..., None]
        features = np.empty(self.get_feature_shape(len(spectra)), np.float32)
        for index, plane in enumerate(channels):  # `np.stack` takes twice as long.
            features[..., index] = plane
        return features

    def _scale_plane(self, name: FeatureType, spectra: Floats, level: float) -> Floats:
        plane: np.ndarray = spectra[:, self._planes.index(name)]
        if name in self.used_bands:
            plane = plane.take(self._band_indices[name], axis=1)
        if self.scaling == "whisper":
            plane = np.log(plane * (_WHISPER_LEVEL / level) + _WHISPER_FLOOR)
            return plane * (0.25 / math.log(10)) + 1
        if name == "magnitude":
            plane = np.log(plane * (1 / level) + _FLOOR) * 0.25 + 2
        elif name == "mgd":
            plane = plane * level ** (self.mgd_alpha * (2 * self.mgd_gamma - 1)) - 1
        else:
            plane = plane * (1 / self.window_samples)
        if self.scaling == "level":
            return plane.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=plane)
        plane = _scale_min_max(_scale_min_max(plane, axis=1) if name == "mgd" else plane, axis=None)
        return plane if self.scaling == "min_max" else 5 * plane - 2.5

    def _analyse_block(self, frames: Floats, spectra: Floats) -> None:
        """Fill `spectra` with the planes of these frames."""
        x = frames * self._window
        spectrum = _compute_fft(x)
        dc = spectrum[:, :1].real.copy()
        if self.remove_dc:  # Under a raised-cosine window, a constant reaches only two bins.
            spectrum[:, :2] -= dc * self._dc_spectra[0]
        power: np.ndarray = np.abs(spectrum)
        power = np.square(power, out=power)[:, : self._bin_count]
        if self.remove_dc:  # That bin is now empty, and its log would be an outlier.
            power[:, 0] = power[:, 1]
        self._pool_bands(power, spectra[:, 0])
        if "phase" in self.pictures:
            phase = np.unwrap(np.angle(spectrum[:, : self._bin_count])).astype(np.float32)
            self._pool_bands(phase, spectra[:, self._planes.index("phase")])
        if "mgd" in self.pictures:
            # Rebinding frees the whole spectra, whose memory the second FFT then finds cached.
            spectrum, power = spectrum[:, self._mgd_bins].conj(), power[:, self._mgd_bins] + _TINY
            mgd = self._compute_mgd(spectrum * self._compute_y_spectrum(x, dc), power)
            if self.pool_mgd:
                self._pool_bands(mgd, spectra[:, self._planes.index("mgd")])
            else:
                spectra[:, self._planes.index("mgd")] = mgd

    def _compute_y_spectrum(self, x: Floats, dc: Floats) -> np.ndarray:
        """Return the MGD bins of equation 3, y(n) = n x(n). It overwrites `x`."""
        x *= self._ramp
        spectrum = _compute_fft(x)[:, self._mgd_bins]
        if not self.remove_dc:
            return spectrum
        return spectrum - (dc * self._dc_spectra[1].view(np.float32)).view(np.complex64)

    def _compute_mgd(self, cross_spectrum: np.ndarray, power: Floats) -> Floats:
        """Apply equations 4 and 5 of Wijayasingha and Stankovic, in logs to avoid overflow."""
        numerator = cross_spectrum.real.copy()
        to_cepstrum, from_cepstrum = self._cepstral_matrices
        log_delay = np.log(np.abs(numerator) + _TINY)
        log_delay -= np.log(power) @ to_cepstrum @ from_cepstrum
        log_delay *= self.mgd_alpha
        return np.exp(log_delay, out=log_delay) * np.sign(numerator)

    def _pool_bands(self, by_bin: Floats, by_band: Floats) -> None:
        """Fill `by_band` with the mel bands of `by_bin`, or else with its bins."""
        if not self.mel_bands:
            by_band[:] = by_bin
            return
        for bins, bands, weights in self._mel_blocks:
            np.matmul(by_bin[:, bins], weights, out=by_band[:, bands])

    @cached_property
    def _planes(self) -> tuple[FeatureType, ...]:
        return ("magnitude", *(name for name in self.pictures if name != "magnitude"))

    @cached_property
    def _band_indices(self) -> dict[FeatureType, np.ndarray]:
        return {
            name: np.unique(np.concatenate([np.arange(first, last + 1) for first, last in ranges]))
            for name, ranges in self.used_bands.items()
        }

    @cached_property
    def _bin_count(self) -> int:
        return int(self.max_hz * self.window_samples / SAMPLE_RATE_HZ)

    @cached_property
    def _mgd_bins(self) -> slice:
        if self.mel_bands and not self.pool_mgd:
            return slice(_LOWEST_BIN, _LOWEST_BIN + self.mel_bands)
        return slice(0, self._bin_count)

    @cached_property
    def _window(self) -> Floats:
        window_function = np.hanning if self.scaling == "whisper" else np.hamming
        return window_function(self.window_samples + 1)[:-1].astype(np.float32)

    @cached_property
    def _dc_spectra(self) -> tuple[np.ndarray, np.ndarray]:
        """What a constant adds, per unit of bin 0: to two bins of x(n), and to y(n)'s MGD bins."""
        x, y = _compute_fft(self._window), _compute_fft(self._window * self._ramp)
        return x[:2] / x[0].real, y[self._mgd_bins] / x[0].real

    @cached_property
    def _ramp(self) -> Floats:
        """n in half windows, so that a steady sound has a delay of 1."""
        return np.arange(self.window_samples, dtype=np.float32) * (2 / self.window_samples)

    @cached_property
    def _cepstral_matrices(self) -> tuple[Floats, Floats]:
        """The matrices to the first terms of the cosine transform, and back times 2γ."""
        bins = self._mgd_bins.stop - self._mgd_bins.start
        basis = np.cos(
            np.outer(np.arange(bins) + 0.5, np.arange(self.cepstral_terms)) * np.pi / bins
        )
        basis /= np.sqrt((basis * basis).sum(axis=0))
        return basis.astype(np.float32), (2 * self.mgd_gamma * basis.T).astype(np.float32, "C")

    @cached_property
    def _mel_blocks(self) -> list[tuple[slice, slice, Floats]]:
        """The mel weights as a block-sparse matrix: each block's bins, bands and weights."""
        blocks = []
        for first in range(0, self.band_count, _BANDS_PER_PRODUCT):
            bands = slice(first, first + _BANDS_PER_PRODUCT)
            used = np.flatnonzero(self._mel_weights[:, bands].any(axis=1))
            bins = slice(used[0], used[-1] + 1) if len(used) else slice(0)
            blocks.append((bins, bands, self._mel_weights[bins, bands].copy()))
        return blocks

    @cached_property
    def _mel_weights(self) -> Floats:
        """Triangles that each average their bins, and are never narrower than a bin."""
        if self.scaling == "whisper":
            return _build_slaney_weights(
                self._bin_count, SAMPLE_RATE_HZ / self.window_samples, self.band_count
            )
        corner_bins = 700 * self.window_samples / SAMPLE_RATE_HZ
        ends = corner_bins + _LOWEST_BIN - 1, corner_bins + self._bin_count
        edges = np.geomspace(*ends, self.band_count + 2) - corner_bins
        widths = np.maximum((edges[2:] - edges[:-2]) / 2, 1)
        weights = np.maximum(
            1 - np.abs(np.arange(self._bin_count)[:, None] - edges[1:-1]) / widths, 0
        )
        return (weights / weights.sum(axis=0)).astype(np.float32)


def get_band_power(spectra: Floats) -> Floats:
    """Return the power plane of spectra, as a writable view shaped `(frames, bands)`."""
    return spectra[:, 0]


def compute_frame_power(spectra: Floats) -> Floats:
    """Return the total power of each frame of spectra, shaped `(frames,)`."""
    return np.einsum("ij->i", get_band_power(spectra))  # `sum` takes twice as long.


def compute_slaney_edges_hz(highest_hz: float, bands: int) -> np.ndarray:
    """Return the mel bands' centres and both ends: linear up to 1 kHz, and logarithmic above."""
    mels_per_log_hz = 27 / math.log(6.4)
    mels = np.linspace(0, 15 + math.log(highest_hz / 1000) * mels_per_log_hz, bands + 2)
    return 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) / mels_per_log_hz))


def _build_slaney_weights(bins: int, bin_hz: float, bands: int) -> Floats:
    """Return triangular filters of equal area, shaped `(bins, bands)`."""
    edges_hz = compute_slaney_edges_hz(bins * bin_hz, bands)
    triangles = [
        np.interp(np.arange(bins) * bin_hz, corners, (0, 2 / (corners[2] - corners[0]), 0))
        for corners in np.lib.stride_tricks.sliding_window_view(edges_hz, 3)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


def _compute_fft(frames: Floats) -> np.ndarray:
    # Only with a norm does numpy stay in float32, which is eight times as fast.
    return np.fft.rfft(frames, norm="forward").astype(np.complex64, copy=False)


def _pad_rows(plane: Floats, rows: int) -> Floats:
    return np.hstack([plane, np.zeros((len(plane), rows - plane.shape[1]), np.float32)])


def _scale_min_max(plane: Floats, axis: int | None) -> Floats:
    shifted = plane - plane.min(axis=axis, keepdims=True)
    return shifted / (shifted.max(axis=axis, keepdims=True) + _TINY)
